"""One episode, step by step, for the sheet and the page to show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import entr
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Pair, with_channels
from pixelenv.images.degrade import Degradation, degrade
from pixelenv.images.resize import crop_to_multiple, enlarge
from pixelenv.images.tensors import to_array, to_tensor
from pixelenv.scoring.metrics import batch_psnr
from pixelenv.task.choice import choose
from pixelenv.task.episode import Episode
from pixelenv.task.policy import Player
from pixelenv.task.reward import fall_in_error
from pixelenv.task.scene import on_grid
from pixelenv.task.task import RewardFunction, Task
from pixelenv.upscaling.engine import Place, Upscaler, check_memory

HIDDEN_LEVEL = 128


@dataclass
class Trace:
    title: str
    task: Task
    choices: np.ndarray
    """(steps, H, W) of uint8."""
    images: np.ndarray
    """(steps + 1, H, W, 3) of float32, the base first."""
    truth: np.ndarray | None
    probabilities: np.ndarray
    """(steps, actions, H, W) of float32."""
    values: np.ndarray | None
    """(steps, H, W): the return that the critic expects, in the units that it was trained in."""
    regret: np.ndarray | None
    """(steps, H, W): what the best action would have earned, less what the chosen one did."""
    reward: str | RewardFunction = "rgb"
    visible_share: float = 1.0

    def hide(self, hidden: np.ndarray) -> None:
        """Paints these pixels, (H, W), the same grey in every image, so that they earn nothing."""
        self.images[:, hidden] = HIDDEN_LEVEL / 255
        if self.regret is not None:
            self.regret[:, hidden] = 0
        if self.truth is not None:
            self.truth = np.where(hidden[..., None], np.uint8(HIDDEN_LEVEL), self.truth)
        border = min(self.task.scale, (min(hidden.shape) - 1) // 2)
        scored = hidden[border : hidden.shape[0] - border, border : hidden.shape[1] - border]
        self.visible_share = 1 - scored.mean() or 1.0

    @property
    def actions(self) -> Sequence[Action]:
        return self.task.actions

    @property
    def steps(self) -> int:
        return len(self.choices)

    @cached_property
    def shares(self) -> np.ndarray:
        """(steps, actions)."""
        counts = [np.bincount(step.ravel(), minlength=len(self.actions)) for step in self.choices]
        return np.array(counts) / self.choices[0].size

    @cached_property
    def entropy(self) -> np.ndarray:
        """(steps, H, W), in nats."""
        return np.stack([entr(step).sum(0) for step in self.probabilities])

    @cached_property
    def rewards(self) -> np.ndarray | None:
        """(steps, H, W), before any division or price."""
        if self.truth is None:
            return None
        images = to_tensor([*self.images, self.truth])[:, : self.task.channels]
        before, after, truth = images[:-2], images[1:-1], images[-1:].expand_as(images[2:])
        return fall_in_error(self.reward, before, after, truth).numpy()

    @cached_property
    def psnr(self) -> list[float] | None:
        """The base's, then each step's, under the standard protocol."""
        if self.truth is None:
            return None
        whole = batch_psnr(to_tensor(list(self.images)), to_tensor([self.truth]), self.task.scale)
        return (whole + 10 * np.log10(self.visible_share)).tolist()


def centre(image: np.ndarray, side: int) -> np.ndarray:
    """The middle, at most `side` a side."""
    top, left = (max(length - side, 0) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def centre_of_pair(image: np.ndarray, truth: np.ndarray, side: int, scale: int) -> Pair:
    """The middle of a truth, at most `side` a side, and the same part of its input."""
    small = side // scale
    top, left = (max(length - small, 0) // 2 for length in image.shape[:2])
    part = image[top : top + small, left : left + small]
    return part, truth[top * scale :, left * scale :][: len(part) * scale, : part.shape[1] * scale]


def degraded_pair(truth: np.ndarray, degradation: Degradation, task: Task, seed: int = 0) -> Pair:
    truth = crop_to_multiple(truth, task.scale)
    if not truth.size:
        raise PixelenvError(f"the image is too small to reduce by {task.scale}")
    truth = with_channels(truth, task.channels)
    return degrade(degradation, truth, task.scale, np.random.default_rng(seed)), truth


def trace(
    upscaler: Upscaler,
    image: np.ndarray,
    truth: np.ndarray | None,
    subject: str,
    reward: str | RewardFunction = "rgb",
    with_regret: bool = False,
) -> Trace:
    """The regret needs a truth, and runs every action on the whole image."""
    player, task = upscaler.player, upscaler.player.task
    image = with_channels(image, task.channels)
    truth = None if truth is None else with_channels(truth, task.channels)
    base = to_array(enlarge(to_tensor([image]), task.scale, task.base)[0], np.float32)
    steps, actions, size = task.steps, len(task.actions), base.shape[:2]
    check_memory(4 * steps * (actions + 8) * size[0] * size[1])
    story = Trace(
        f"{player.name} at x{task.scale} on {subject}",
        task,
        choices=np.zeros((steps, *size), np.uint8),
        images=np.broadcast_to(base, (steps + 1, *size, 3)).copy(),
        truth=None if truth is None else truth.repeat(3 // task.channels, axis=2),
        probabilities=np.zeros((steps, actions, *size), np.float32),
        values=None,
        regret=np.zeros((steps, *size), np.float32) if with_regret and truth is not None else None,
        reward=reward,
    )
    upscaler(image, truth, watch=partial(_play_and_note, story, player))
    return story


def _play_and_note(
    story: Trace, player: Player, episode: Episode, part: Place, place: Place
) -> None:
    def shown(maps: Tensor) -> np.ndarray:
        return on_grid(maps, episode.current)[0, :, *part].cpu().numpy()

    for step in range(story.steps):
        decision, value = player.decide_and_value(episode)
        choice = choose(decision, episode, player.least_margin)[:, None]
        story.choices[step][place] = shown(choice.byte())[0]
        story.probabilities[step][:, *place] = shown(_probabilities(decision, len(story.actions)))
        if value is not None:
            if story.values is None:
                story.values = np.zeros(story.choices.shape, np.float32)
            story.values[step][place] = shown(value[:, None].float())[0]
        if story.regret is not None:
            earnings = _earnings(episode, story.reward)
            earned = earnings.gather(1, on_grid(choice.byte(), earnings).long())
            story.regret[step][place] = shown(earnings.amax(1, keepdim=True) - earned)[0]
        episode.advance(choice[:, 0])
        story.images[step + 1][place] = to_array(episode.current[0, :, *part], np.float32)


def _probabilities(decision: Tensor, actions: int) -> Tensor:
    """Scores are read as logits. A policy that names its choice is certain of it."""
    if decision.is_floating_point():
        return decision.float().softmax(1)
    return F.one_hot(decision.long(), actions).permute(0, 3, 1, 2).float()


def _earnings(episode: Episode, reward: str | RewardFunction) -> Tensor:
    """(1, actions, H, W): each pixel's reward if every pixel took that action."""
    before, truth = episode.current.clamp(0, 1), episode.scene.truth
    assert truth is not None
    outcomes = (episode.outcome(action).clamp(0, 1) for action in episode.task.actions)
    return torch.stack([fall_in_error(reward, before, after, truth) for after in outcomes], dim=1)
