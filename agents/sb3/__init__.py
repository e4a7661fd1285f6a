"""Stable-Baselines3 on a grid of agents. See docs/ecosystem.md."""

from pixelenv.agents.sb3.algorithms import PixelA2C, PixelPPO
from pixelenv.agents.sb3.envs import FlatActions, PixelVecEnv
from pixelenv.agents.sb3.policy import PixelPolicy

__all__ = ["FlatActions", "PixelA2C", "PixelPPO", "PixelPolicy", "PixelVecEnv"]
