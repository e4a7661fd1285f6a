"""What a trainer is handed."""

from dataclasses import dataclass

import torch

from pixelenv.agents.runs.budget import Progress
from pixelenv.agents.runs.config import TrainConfig
from pixelenv.agents.runs.run import Run
from pixelenv.checkpoint import Checkpoint
from pixelenv.task.task import Task


@dataclass(frozen=True)
class Job[Config: TrainConfig]:
    run: Run
    config: Config
    task: Task
    device: torch.device
    progress: Progress
    resumed: Checkpoint | None = None

    @property
    def optimiser_state(self) -> dict[str, torch.Tensor]:
        return self.resumed.group("optimiser") if self.resumed else {}
