"""How far a run has come, and the learning rate that follows from it."""

import time
from dataclasses import dataclass, field

from pixelenv.agents.runs.config import DEFAULT_MINUTES, TrainConfig

HELD_SHARE = 0.2


@dataclass
class Progress:
    """A run's counters, over all the times that it was resumed."""

    updates: int = 0
    pixel_steps: int = 0
    seconds: float = 0.0
    best: float | None = None
    """The highest validation objective so far."""
    best_psnr: dict[str, float] = field(default_factory=dict)
    starting_psnr: float | None = None
    """Of the weights that --init gave."""


class Budget:
    """Workers each get a copy: the monotonic clock is the same for all of a machine's processes."""

    def __init__(self, config: TrainConfig, seconds_spent: float) -> None:
        self.config = config
        self.seconds = None if config.updates else 60 * (config.minutes or DEFAULT_MINUTES)
        self._origin = time.monotonic() - seconds_spent

    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    def used(self, updates: int, reserve: float = 0.0) -> float:
        """The share spent, counting `reserve` seconds that are still needed."""
        if self.seconds is None:
            return updates / (self.config.updates or 1)
        return (self.elapsed() + reserve) / self.seconds

    def rate(self, updates: int) -> float:
        """What the learning rate is multiplied by. Only `linear` depends on the run's length."""
        match self.config.schedule:
            case "inverse":
                return 1 / (1 + updates / self.config.decay_updates)
            case "linear":
                return min(max(1 - self.used(updates), 0) / (1 - HELD_SHARE), 1)
            case "steps":
                return 0.5 ** sum(updates >= milestone for milestone in self.config.milestones)
        return 1.0
