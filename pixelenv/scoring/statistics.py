"""Whether one policy really scores higher than another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

CONFIDENCE = 0.95


def paired_comparison(scores: Sequence[float], baseline: Sequence[float]) -> dict[str, Any]:
    """The mean difference, its confidence interval (Student's t), and the two-sided p of the
    Wilcoxon signed-rank test. One pair gives neither."""
    differences = np.subtract(scores, baseline)
    count, mean = len(differences), float(differences.mean())
    result = {"pairs": count, "difference": mean, "ci_low": None, "ci_high": None, "p": None}
    if count < 2:
        return result
    reach = float(stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * stats.sem(differences))
    p = float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0
    return result | {"ci_low": mean - reach, "ci_high": mean + reach, "p": p}
