"""What goes wrong for a reason that the user can mend."""

import difflib
from collections.abc import Iterable


class PixelenvError(ValueError):
    """Bad input or a failed job. The message is one line that names the cause."""


class Diverged(PixelenvError):
    """Training has ruined its weights, so they must not be saved."""

    def __init__(self, sign: str = "a gradient is not finite") -> None:
        super().__init__(sign)

    def __str__(self) -> str:
        return f"training diverged: {self.args[0]}. Try a lower --lr"


class Interrupted(KeyboardInterrupt):
    """A signal stopped the work, after what there was to keep had been saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> PixelenvError:
    choices = list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}."
    return PixelenvError(f"unknown {kind} '{name}': {hint} {advice}".strip())


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, PixelenvError) else f"{type(error).__name__}: {text}"
