"""Whether one policy, or one setting, really scores higher than another."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE = 0.95
FEWEST_PAIRS = 6
"""With fewer, Wilcoxon's p cannot fall below 0.05."""
FEWEST_SEEDS = 3


def margin_of_error(values: ArrayLike) -> np.ndarray:
    """Half the width of the mean's confidence interval (Student's t), along the first axis."""
    return stats.t.ppf((1 + CONFIDENCE) / 2, np.shape(values)[0] - 1) * stats.sem(values)


def paired_comparison(scores: Sequence[float], baseline: Sequence[float]) -> dict[str, Any]:
    """The mean difference, its confidence interval (Student's t), and the two-sided p of the
    Wilcoxon signed-rank test. One pair gives neither."""
    differences = np.subtract(scores, baseline)
    count, mean = len(differences), float(differences.mean())
    result = {"pairs": count, "difference": mean, "ci_low": None, "ci_high": None, "p": None}
    if count < 2:
        return result
    reach = float(margin_of_error(differences))
    p = float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0
    return result | {"ci_low": mean - reach, "ci_high": mean + reach, "p": p}


def unpaired_comparison(scores: Sequence[float], baseline: Sequence[float]) -> dict[str, Any]:
    """The same from Welch's t-test, for runs. Too few, or runs that all agree, give no test."""
    result = {"difference": fmean(scores) - fmean(baseline), "ci_low": None, "ci_high": None}
    if min(len(scores), len(baseline)) < FEWEST_SEEDS or not np.ptp(scores) + np.ptp(baseline):
        return result | {"p": None}
    test = stats.ttest_ind(scores, baseline, equal_var=False)
    low, high = test.confidence_interval(CONFIDENCE)
    return result | {"ci_low": float(low), "ci_high": float(high), "p": float(test.pvalue)}
