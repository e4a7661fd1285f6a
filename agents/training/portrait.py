"""The picture of action maps that a finished run leaves."""

import numpy as np
import torch

from pixelenv.agents.policies.agent import Agent
from pixelenv.agents.runs.run import Run
from pixelenv.agents.training.setup import Setup
from pixelenv.checkpoint import read_checkpoint
from pixelenv.images.degrade import parse_degradation
from pixelenv.pictures.sheet import draw_sheet
from pixelenv.pictures.trace import centre, trace
from pixelenv.upscaling.engine import Upscaler

SIDE = 192


def draw_portrait(run: Run, setup: Setup, image: np.ndarray, device: torch.device) -> None:
    """The best checkpoint, on the middle of a validation image."""
    agent = Agent.from_checkpoint(read_checkpoint(run))
    agent.name = run.path.name
    spec = setup.config.degradation
    shown = "noise:15/clean" if "mixed" in spec else spec
    degradation = setup.crops.degradation if shown == spec else parse_degradation(shown)
    truth = centre(image, SIDE)
    story = trace(
        Upscaler(agent, agent.scale, device, careful=False),
        truth,
        degradation,
        f"a validation image, {shown}",
    )
    draw_sheet(story, run.picture)
