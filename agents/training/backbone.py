"""`train backbone`: supervised training of one network."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pixelenv.agents.runs.budget import Progress
from pixelenv.agents.runs.config import BackboneConfig
from pixelenv.agents.runs.monitor import Monitor, Validation
from pixelenv.agents.runs.run import Run
from pixelenv.agents.training.data import open_libraries
from pixelenv.agents.training.learner import clip_gradient
from pixelenv.agents.training.optimisers import BackboneOptimiser
from pixelenv.agents.training.validator import batched_scenes, mean_psnr
from pixelenv.checkpoint import Checkpoint
from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Crops, Pair
from pixelenv.images.degrade import Degradation, conditions, degrade, parse_degradation
from pixelenv.images.library import Library
from pixelenv.images.sources import find_partners
from pixelenv.images.synthetic import periodic_pattern
from pixelenv.task.action import Action
from pixelenv.task.episode import Scene
from pixelenv.task.lookup import find_action
from pixelenv.task.stored import build_variant, restore_actions, store_actions

WARM_UP_UPDATES = 20


def train_backbone(
    run: Run,
    config: BackboneConfig,
    resumed: Checkpoint | None,
    progress: Progress,
    degradation: Degradation | None,
    device: torch.device,
) -> None:
    action = restore_actions(resumed)[0] if resumed else _starting_action(config)
    student = Student(action, config, degradation or config.degradation, device)
    if resumed:
        student.optimiser.load(resumed)
    monitor = Monitor(run, config, student, progress)
    with monitor.watching():
        if not resumed and config.init:  # so that the best is never worse than what it began as
            monitor.validate()
        while not monitor.should_stop:
            warmth = min((progress.updates + 1) / WARM_UP_UPDATES, 1)
            pixels, figures = student.update(
                progress.updates, warmth * monitor.budget.rate(progress.updates)
            )
            progress.updates += 1
            progress.pixel_steps += pixels
            monitor.record(figures)
            monitor.tick()


def _starting_action(config: BackboneConfig) -> Action:
    if not config.name:
        raise PixelenvError("name the network to train, as in `train backbone espcn`")
    named = find_action(config.name)
    if named.module is None:
        raise PixelenvError(f"the action '{named.name}' has no weights to train")
    scales: tuple[int, ...] = config.scale
    start = find_action(config.init) if config.init else None
    if named.origin != "built-in":  # it starts as its owner built it
        action = named.with_own_weights()
    else:
        options = (start.options if start else named.options) | config.options
        if named.reads == "input":  # a tail for each scale, and those that `init` has too
            options["scales"] = scales = tuple(sorted({*scales, *(start.scales if start else ())}))
        else:
            scales = tuple(sorted({*scales, *named.scales}))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            action = named.with_own_weights(
                build_variant(named, options), options=options, scales=scales
            )
    for scale in config.scale:
        action.check_scale(scale)
    if start:
        _copy_weights(start, action)
    return action


def _copy_weights(start: Action, action: Action) -> None:
    assert action.module is not None
    own, given = action.module.state_dict(), start.module.state_dict() if start.module else {}
    unfit = [
        k
        for k in own
        if (k not in given and not k.startswith("tails."))
        or given.get(k, own[k]).shape != own[k].shape
    ]
    if unfit:
        raise PixelenvError(
            f"the weights of '{start.name}' do not fit '{action.name}', from {unfit[0]} on"
        )
    action.module.load_state_dict(given, strict=False)


def supervised_losses(result: Tensor, truth: Tensor, config: BackboneConfig) -> dict[str, Tensor]:
    error = (result - truth).contiguous()
    losses = {"loss/l1": error.abs().mean()}
    if config.fft_weight:
        spectrum = torch.view_as_real(torch.fft.rfft2(error, norm=config.fft_norm))
        losses["loss/fft"] = config.fft_weight * spectrum.abs().mean()
    if config.rmse_weight:
        losses["loss/rmse"] = (
            config.rmse_weight * (error.square().mean((1, 2, 3)) + 1e-10).sqrt().mean()
        )
    return losses


class Student:
    """A network with its data. Its `n`th update follows from the seed and `n`."""

    def __init__(
        self, action: Action, config: BackboneConfig, spec: str | Degradation, device: torch.device
    ) -> None:
        assert action.module is not None
        self.action, self.config, self.device = action, config, device
        self.network = action.module.to(device).requires_grad_().train()
        self.optimiser = BackboneOptimiser(self.network, config)
        from_scratch = 4e-3 if action.reads == "input" else 1e-3
        self.rate = config.lr or from_scratch * (0.1 if config.init else 1)
        if config.inputs or config.init:  # a user's own domain stays as it is
            self.config = replace(config, synthetic=0, swap_colours=0)
        if config.inputs and len(config.scale) > 1:
            raise PixelenvError("paired inputs have one scale: name it with --scale")
        training, validation = open_libraries(config, config.crop * max(config.scale))
        self.crops = [self._crops(training, config.inputs, scale, spec) for scale in config.scale]
        inputs = config.validation_inputs or config.inputs
        held_out = self._crops(validation, inputs, config.scale[0], spec)
        pairs = held_out.fixed(
            config.validation_crops, list(map(parse_degradation, conditions(spec)))
        )
        self.scenes = batched_scenes(pairs, device)

    def _crops(
        self, truths: Library, inputs: Path | None, scale: int, spec: str | Degradation
    ) -> Crops:
        side = self.config.crop * scale
        crops = Crops(truths, scale, (side, side), parse_degradation(spec))
        if inputs:
            crops.inputs = Library(find_partners(truths.paths, inputs, scale))
        return crops

    def update(self, number: int, rate: float) -> tuple[int, dict[str, float]]:
        """Gives the count of output pixels, and figures to log."""
        rng = np.random.default_rng([self.config.seed, number])
        others = len(self.crops) - 1
        each = max(self.config.batch // (2 * others), 1) if others else 0
        counts = [max(self.config.batch - each * others, 1), *[each] * others]
        self.network.zero_grad()
        pixels, figures = 0, {"train/learning_rate": self.rate * rate}
        for crops, count in zip(self.crops, counts, strict=True):
            scene = Scene.from_pairs([self._draw(crops, rng) for _ in range(count)], self.device)
            assert scene.truth is not None
            losses = supervised_losses(scene.output(self.action), scene.truth, self.config)
            share = count / sum(counts)
            (torch.stack(list(losses.values())).sum() * share).backward()
            pixels += scene.truth[:, 0].numel()
            figures |= {
                name: figures.get(name, 0) + share * loss.item() for name, loss in losses.items()
            }
        clip_gradient(self.network, self.config.gradient_clip)
        self.optimiser.step(self.rate * rate)
        return pixels, figures

    def _draw(self, crops: Crops, rng: np.random.Generator) -> Pair:
        if rng.random() < self.config.synthetic:
            truth = periodic_pattern(crops.size[0], rng)
            return degrade(crops.degradation, truth, crops.scale, rng), truth
        image, truth = crops.draw(rng)
        if rng.random() < self.config.swap_colours:
            return image[..., ::-1], truth[..., ::-1]
        return image, truth

    @torch.no_grad()
    def validate(self) -> Validation:
        self.network.eval()
        results = [scene.run(self.action, scene.read_by(self.action)) for scene in self.scenes]
        self.network.train()
        psnr, bicubic = (
            mean_psnr(images, self.scenes) for images in (results, [s.base for s in self.scenes])
        )
        return Validation(psnr, {"backbone": psnr, "bicubic": bicubic})

    def checkpoint(self) -> Checkpoint:
        records, tensors = store_actions([self.action])
        header = {
            "network": None,
            "scale": None,
            "base": "bicubic",
            "degradation": self.config.degradation,
        }
        return Checkpoint(header | {"actions": records}, tensors)

    def optimiser_state(self) -> dict[str, Tensor]:
        return self.optimiser.state()
