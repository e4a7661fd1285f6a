"""The Gymnasium views of the transition."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pixelenv.errors import PixelenvError, unknown
from pixelenv.hardware import choose_device
from pixelenv.images.crops import Crops
from pixelenv.images.degrade import Degradation, parse_degradation
from pixelenv.images.library import Library
from pixelenv.images.resize import INTERPOLATIONS, Interpolation
from pixelenv.images.sources import Location
from pixelenv.images.tensors import to_array
from pixelenv.task.builtin import SEVEN
from pixelenv.task.colours import paint
from pixelenv.task.episode import CHANNELS, Episode, Scene
from pixelenv.task.lookup import ActionLike, find_actions
from pixelenv.task.reward import Payoff, RewardFunction
from pixelenv.task.scenes import SceneStream

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


class SuperResolutionVectorEnv(VectorEnv):
    """A batch of random crops, in which every pixel is an agent for five steps.

    Observation: float32 (10, H, W) in [0, 1]: current RGB, base RGB, the input's RGB repeated to
        full size, and the share of the episode left.
    Action: (H, W) indices into `actions`.
    Reward: the mean over the pixels of the fall in squared error; `info["reward_map"]` has each.
    Start: the current image is the base. End: `terminated` after five steps, for all at once. The
        step after that ignores its actions and starts new episodes, with reward 0.

    Args:
        data: a folder of true images; the embedded photos if left out.
        scale: 2, 3 or 4, or 1 to restore without enlarging.
        size: the crop in output pixels, one side or (H, W); a multiple of the scale.
        actions: names, ONNX files or trained backbones.
        degradation: as on the command line, or a function (truth, scale, generator) -> input.
        base: `bicubic`, `bilinear` or `nearest`.
        reward: `rgb`, `luma`, or a function (before, after, truth) -> (N, H, W).
        relative: divide each image's rewards by its base's mean squared error.
        price: subtracted for each unit of cost of the networks that run.
        reuse: how many episodes each crop serves on average, with its networks' outputs.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": ["rgb_array"],
        "render_fps": 2,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        data: Location | Library | None = None,
        scale: int = 4,
        size: int | tuple[int, int] = 60,
        actions: Sequence[ActionLike] = SEVEN,
        degradation: str | Degradation = "mixed",
        base: Interpolation = "bicubic",
        reward: str | RewardFunction = "rgb",
        relative: bool = False,
        price: float = 0.0,
        reuse: int = 1,
        device: str | torch.device | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render mode", str(render_mode), ["rgb_array"])
        if base not in INTERPOLATIONS:
            raise unknown("base", base, INTERPOLATIONS)
        if num_envs < 1 or reuse < 1:
            raise PixelenvError("num_envs and reuse must be 1 or more")
        height, width = np.broadcast_to(size, 2).tolist()
        shape = (height, width)
        self.num_envs, self.render_mode, self.scale = num_envs, render_mode, scale
        self.actions = find_actions(actions, scale)
        self.payoff = Payoff(reward, relative, price)
        self.base, self.reuse, self.device = base, reuse, choose_device(device)
        library = data if isinstance(data, Library) else Library.open(data, shape)
        self.crops = Crops(library, scale, shape, parse_degradation(degradation))
        self.single_observation_space = spaces.Box(0, 1, (CHANNELS, *shape), np.float32)
        self.single_action_space = spaces.MultiDiscrete(np.full(shape, len(self.actions)))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.episode: Episode | None = None
        self._choice: torch.Tensor | None = None
        self._stream: SceneStream | None = None
        self._stream_source: np.random.Generator | None = None
        self._episodes = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if options and not np.all(options.get("reset_mask", True)):
            raise PixelenvError("these episodes run in step, so they can only be reset together")
        self.episode, self._choice = Episode(self._next_scene(), self.actions), None
        return self._observe(), {}

    def step(self, actions: Any) -> Step:
        if self.episode is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if self.episode.done:
            observation = self.reset()[0]
            reward_map = np.zeros_like(observation[:, 0])
        else:
            self._choice = self._checked(actions)
            with torch.no_grad():
                reward_map = self.payoff.step(self.episode, self._choice).cpu().numpy()
            observation = self._observe()
        everyone = np.ones(self.num_envs, bool)
        info = {"reward_map": reward_map, "_reward_map": everyone}
        rewards = reward_map.mean((1, 2), dtype=np.float64)
        return observation, rewards, everyone & self.episode.done, ~everyone, info

    def render(self) -> Any:
        """For each environment, the current image beside the last step's action map."""
        if self.render_mode is None or self.episode is None:
            return None
        images = [to_array(image) for image in self.episode.current]
        if self._choice is None:
            maps = [np.zeros_like(image) for image in images]
        else:
            maps = list(paint(self._choice.cpu().numpy(), self.actions))
        return tuple(np.hstack(pair) for pair in zip(images, maps, strict=True))

    def _next_scene(self) -> Scene:
        if self.reuse == 1:
            pairs = [self.crops.draw(self.np_random) for _ in range(self.num_envs)]
            return Scene.from_pairs(pairs, self.device, self.base)
        if self._stream is None or self._stream_source is not self.np_random:  # newly seeded
            seed = [int(self.np_random.integers(1 << 62))]
            self._stream = SceneStream(
                self.crops, self.num_envs, seed, self.device, self.base, self.reuse
            )
            self._stream_source, self._episodes = self.np_random, 0
        self._episodes += 1
        return self._stream[self._episodes - 1]

    def _observe(self) -> np.ndarray:
        assert self.episode is not None
        return self.episode.observe().tensor().cpu().numpy()

    def _checked(self, actions: Any) -> torch.Tensor:
        choice = _as_array(actions)
        if choice.shape != self.action_space.shape or choice.dtype.kind not in "biu":
            raise PixelenvError(
                f"actions must be whole numbers of shape {self.action_space.shape}, "
                f"not {choice.dtype} of shape {choice.shape}"
            )
        if choice.min() < 0 or choice.max() >= len(self.actions):
            raise PixelenvError(f"actions must be from 0 to {len(self.actions) - 1}")
        return torch.from_numpy(choice.astype(np.uint8, order="C")).to(self.device)


class SuperResolutionEnv(gymnasium.Env):
    """One crop at a time. It takes the arguments of `SuperResolutionVectorEnv`, which see."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 2}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.batch = SuperResolutionVectorEnv(1, render_mode=render_mode, **options)
        self.render_mode, self.actions = render_mode, self.batch.actions
        self.scale, self.base = self.batch.scale, self.batch.base
        self.observation_space = self.batch.single_observation_space
        self.action_space = self.batch.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.batch.np_random = self.np_random
        return self.batch.reset()[0][0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self.batch.episode is None or self.batch.episode.done:
            raise gymnasium.error.ResetNeeded("call reset before step, and after each episode")
        observations, rewards, terminated, _, info = self.batch.step(_as_array(action)[None])
        reward_map = {"reward_map": info["reward_map"][0]}
        return observations[0], float(rewards[0]), bool(terminated[0]), False, reward_map

    def render(self) -> Any:
        frames = self.batch.render()
        return frames and frames[0]


def _as_array(actions: Any) -> np.ndarray:
    """Checked in numpy, since torch refuses some arrays that the action space contains."""
    return actions.numpy(force=True) if isinstance(actions, torch.Tensor) else np.asarray(actions)
