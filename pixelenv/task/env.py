"""The Gymnasium views of an episode."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from pixelenv.actions.builtin import SEVEN
from pixelenv.actions.colours import paint
from pixelenv.errors import PixelenvError, unknown
from pixelenv.hardware import choose_device
from pixelenv.images.crops import Crops
from pixelenv.images.library import Library
from pixelenv.images.sources import Location
from pixelenv.images.tensors import to_array
from pixelenv.task.episode import Episode
from pixelenv.task.sampling import crops_for, truths_of
from pixelenv.task.scene import Scene
from pixelenv.task.scene_stream import SceneStream
from pixelenv.task.task import Task, make_task

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


class SuperResolutionVectorEnv(VectorEnv):
    """A batch of random crops, in which every pixel is an agent.

    Observation: float32 (3 C + 1, H, W), for C channels: the current image, the base, the input
        repeated to full size, and the share of the episode left. In [0, 1] unless `clip` is off.
    Action: (H, W) indices into `actions`.
    Reward: the mean over the pixels of the fall in squared error; `info["reward_map"]` has each.
    Start: the current image is the base. End: `terminated` after `steps` steps, for all at once.

    Args:
        data: a folder of true images; the embedded photos if left out.
        size: the crop in output pixels, one side or (H, W); a multiple of the scale.
        reuse: how many episodes each crop serves on average, with its networks' outputs.
        autoreset_mode: Gymnasium's. By default the step after the last ignores its actions and
            starts new episodes, with reward 0.
        task: a `Task`. Or give its settings, which docs/environment.md lists, as keywords:
            scale, steps, channels, clip, actions, degradation, inputs, base, reward, relative
            and price.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": ["rgb_array"],
        "render_fps": 2,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        data: Location | Crops | None = None,
        *,
        size: int | tuple[int, int] = 60,
        reuse: int = 1,
        device: str | torch.device | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        task: Task | None = None,
        **settings: Any,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise unknown("render mode", str(render_mode), ["rgb_array"])
        modes = {key: mode for mode in AutoresetMode for key in (mode, mode.value)}
        if autoreset_mode not in modes:
            raise unknown("autoreset mode", str(autoreset_mode), [m.value for m in AutoresetMode])
        if num_envs < 1 or reuse < 1:
            raise PixelenvError("num_envs and reuse must be 1 or more")
        if task and settings:
            raise PixelenvError(f"give a task or its settings ({', '.join(settings)}), not both")
        defaults: dict[str, Any] = {"actions": SEVEN}
        defaults["degradation"] = None if settings.get("inputs") else "mixed"
        self.task = task = task or make_task(**defaults | settings)
        task.check_has_functions()
        self.actions, self.scale, self.base = list(task.actions), task.scale, task.base
        self.num_envs, self.render_mode = num_envs, render_mode
        self.reuse, self.device = reuse, choose_device(device)
        self.autoreset_mode = modes[autoreset_mode]
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}  # type: ignore[misc]
        if not isinstance(data, Crops):
            truths = Library(truths_of(data, task.inputs, task.scale), _shape(size))
            data = crops_for(task, truths, _shape(size))
        self.crops = data
        low, high = (0, 1) if task.clip else (-np.inf, np.inf)
        shape = (task.observation_channels, *data.size)
        self.single_observation_space = spaces.Box(low, high, shape, np.float32)
        self.single_action_space = spaces.MultiDiscrete(np.full(data.size, len(task.actions)))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.episode: Episode | None = None
        self._choice: torch.Tensor | None = None
        self._own_generators: dict[int, np.random.Generator] = {}
        self._stream: SceneStream | None = None
        self._stream_source: np.random.Generator | None = None
        self._episodes = 0

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With a list of seeds, each member draws what a single environment of its seed would."""
        if seed is not None:
            self._seed(seed)
        if options and not np.all(options.get("reset_mask", True)):
            raise PixelenvError("these episodes run in step, so they can only be reset together")
        self.episode, self._choice = Episode(self._next_scene()), None
        return self.observe(), {}

    def step(self, actions: Any) -> Step:
        episode, everyone = self.episode, np.ones(self.num_envs, bool)
        if episode is None or (episode.done and self.autoreset_mode is AutoresetMode.DISABLED):
            raise gymnasium.error.ResetNeeded("call reset before step, and after each episode")
        if episode.done:
            observations, terminated = self.reset()[0], ~everyone
            reward_map = np.zeros_like(observations[:, 0])
        else:
            self._choice = checked_choice(actions, self.action_space).to(self.device)
            with torch.no_grad():
                reward_map = episode.step(self._choice).cpu().numpy()
            observations, terminated = self.observe(), everyone & episode.done
        info: dict[str, Any] = {"reward_map": reward_map, "_reward_map": everyone}
        if terminated.all() and self.autoreset_mode is AutoresetMode.SAME_STEP:
            last = np.fromiter(observations, object, self.num_envs)
            info |= {"final_obs": last, "final_info": dict(info)}
            info |= {"_final_obs": everyone, "_final_info": everyone}
            observations = self.reset()[0]
        return observations, reward_map.mean((1, 2), dtype=np.float64), terminated, ~everyone, info

    def observe(self) -> np.ndarray:
        assert self.episode is not None
        return self.episode.observe().tensor().cpu().numpy()

    def render(self) -> Any:
        """For each environment, the current image beside the last step's action map."""
        if self.render_mode is None or self.episode is None:
            return None
        images = [to_array(image.expand(3, -1, -1)) for image in self.episode.current]
        if self._choice is None:
            maps = [np.zeros_like(image) for image in images]
        else:
            maps = list(paint(self._choice.cpu().numpy(), self.actions))
        return tuple(np.hstack(pair) for pair in zip(images, maps, strict=True))

    def _seed(self, seed: Any) -> None:
        seeds = {} if np.ndim(seed) == 0 else dict(enumerate(seed))
        if np.ndim(seed) and len(seeds) != self.num_envs:
            raise PixelenvError(f"give one seed or {self.num_envs}, not {len(seeds)}")
        given = {index: int(each) for index, each in seeds.items() if each is not None}
        self._own_generators = {index: np_random(each)[0] for index, each in given.items()}
        if given:
            self.np_random = np.random.default_rng(list(given.values()))
        elif not seeds:
            super().reset(seed=int(seed))

    def _next_scene(self) -> Scene:
        if self.reuse == 1:
            generators = (self._own_generators.get(i, self.np_random) for i in range(self.num_envs))
            return Scene.from_pairs(self.task, list(map(self.crops.draw, generators)), self.device)
        if self._stream is None or self._stream_source is not self.np_random:  # newly seeded
            seed = [int(self.np_random.integers(1 << 62))]
            self._stream = SceneStream(
                self.task, self.crops, self.num_envs, seed, self.device, self.reuse
            )
            self._stream_source, self._episodes = self.np_random, 0
        self._episodes += 1
        return self._stream[self._episodes - 1]


class SuperResolutionEnv(gymnasium.Env):
    """One crop at a time. It takes the arguments of `SuperResolutionVectorEnv`, which see."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 2}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        options["autoreset_mode"] = AutoresetMode.DISABLED
        self.batch = SuperResolutionVectorEnv(1, render_mode=render_mode, **options)
        self.render_mode, self.task, self.actions = render_mode, self.batch.task, self.batch.actions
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
        choice = checked_choice(action, self.action_space)
        observations, rewards, terminated, _, info = self.batch.step(choice[None])
        reward_map = {"reward_map": info["reward_map"][0]}
        return observations[0], float(rewards[0]), bool(terminated[0]), False, reward_map

    def observe(self) -> np.ndarray:
        return self.batch.observe()[0]

    def render(self) -> Any:
        frames = self.batch.render()
        return frames and frames[0]


def checked_choice(actions: Any, space: Any) -> torch.Tensor:
    """Checked in numpy, since torch refuses some arrays that the action space contains."""
    choice = actions.numpy(force=True) if isinstance(actions, torch.Tensor) else np.asarray(actions)
    if choice.shape != space.shape or choice.dtype.kind not in "biu":
        raise PixelenvError(
            f"actions must be whole numbers of shape {space.shape}, "
            f"not {choice.dtype} of shape {choice.shape}"
        )
    count = int((space.nvec if isinstance(space, spaces.MultiDiscrete) else space.high + 1).flat[0])
    if choice.min() < 0 or choice.max() >= count:
        raise PixelenvError(f"actions must be from 0 to {count - 1}")
    return torch.from_numpy(choice.astype(np.uint8, order="C"))


def _shape(size: Any) -> tuple[int, int]:
    sides = np.asarray(size)
    if sides.shape not in ((), (2,)) or sides.dtype.kind not in "iuf" or (sides % 1).any():
        raise PixelenvError(f"size must be a whole number or two of them, not {size!r}")
    height, width = np.broadcast_to(sides, 2).astype(int).tolist()
    return height, width
