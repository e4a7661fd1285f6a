"""The picture of action maps that a finished run leaves."""

from dataclasses import replace

from pixelenv.agents.common.setup import HeldOut, Setup
from pixelenv.agents.policies.agent import Agent
from pixelenv.agents.runs.config import PolicyConfig
from pixelenv.agents.runs.job import Job
from pixelenv.checkpoint import read_checkpoint
from pixelenv.images.degrade import CONDITIONS, family_of, name_of, parse_degradation
from pixelenv.pictures.sheet import draw_sheet
from pixelenv.pictures.trace import centre, centre_of_pair, degraded_pair, trace
from pixelenv.task.task import Task
from pixelenv.upscaling.engine import Upscaler

SIDE = 192
TWO_HALVES = "noise:15/clean"
"""Shown in place of a random mix, since the agents should treat the halves differently."""


def draw_action_maps(job: Job[PolicyConfig], setup: Setup, held_out: HeldOut) -> None:
    """The best checkpoint, on the middle of a validation image."""
    best, task = read_checkpoint(job.run), setup.agent.task
    stored = Task.from_checkpoint(best, task.actions)
    agent = Agent(setup.config.network, replace(task, actions=stored.actions))
    best.load_into(agent.network, "network")
    agent.name = job.run.path.name
    if held_out.input is None:
        spec = task.degradation or "clean"
        spec = TWO_HALVES if family_of(name_of(spec)) in CONDITIONS else spec
        pair = degraded_pair(centre(held_out.image, SIDE), parse_degradation(spec), task)
    else:
        spec, pair = "real input", centre_of_pair(held_out.input, held_out.image, SIDE, task.scale)
    upscaler = Upscaler(agent, job.device, careful=False)
    draw_sheet(trace(upscaler, *pair, f"a validation image, {name_of(spec)}"), job.run.picture)
