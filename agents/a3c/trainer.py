"""`train a3c`."""

from pixelenv.agents.a3c.asynchronous import train_asynchronously
from pixelenv.agents.a3c.distributed import train_distributed
from pixelenv.agents.common.setup import prepare
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.agents.runs.job import Job
from pixelenv.hardware import rank_and_world


def train_a3c(job: Job[A3CConfig]) -> None:
    (setup, held_out), (rank, world) = prepare(job), rank_and_world()
    (train_distributed if world > 1 else train_asynchronously)(job, setup, held_out.pairs)
    if rank == 0:
        from pixelenv.agents.common.action_maps import (
            draw_action_maps,  # workers need no matplotlib
        )

        draw_action_maps(job, setup, held_out)
