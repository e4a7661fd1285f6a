"""`train backbone`: supervised training of one network."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from pixelenv.agents.backbone.optimisers import BackboneOptimiser
from pixelenv.agents.common.crop_scores import batched_scenes, bicubic_psnr, mean_psnr
from pixelenv.agents.common.data import Data
from pixelenv.agents.common.optimisation import clip_gradient, freeze, seed_from
from pixelenv.agents.common.winograd import use_winograd
from pixelenv.agents.runs.config import BackboneConfig
from pixelenv.agents.runs.job import Job
from pixelenv.agents.runs.monitor import Metrics, Monitor, Validation
from pixelenv.checkpoint import Checkpoint
from pixelenv.errors import PixelenvError
from pixelenv.hardware import seeded
from pixelenv.images.tensors import luma
from pixelenv.task.scene_stream import SceneStream

WARM_UP_UPDATES = 20


def train_backbone(job: Job[BackboneConfig]) -> None:
    trainer, progress = BackboneTrainer(job), job.progress
    monitor = Monitor(job, trainer)
    with monitor.watching():
        while not monitor.should_stop:
            warmth = min((progress.updates + 1) / WARM_UP_UPDATES, 1)
            rate = warmth * monitor.budget.rate(progress.updates)
            pixels, metrics = trainer.update(progress.updates, rate)
            progress.updates += 1
            progress.pixel_steps += pixels
            monitor.record(metrics)
            monitor.tick()


def supervised_losses(result: Tensor, truth: Tensor, config: BackboneConfig) -> dict[str, Tensor]:
    error = (result - truth).contiguous()
    losses = {"loss/l1": config.l1_weight * error.abs().mean()}
    if config.fft_weight:
        spectrum = torch.view_as_real(torch.fft.rfft2(error, norm=config.fft_norm))
        losses["loss/fft"] = config.fft_weight * spectrum.abs().mean()
    if config.rmse_weight:
        losses["loss/rmse"] = config.rmse_weight * _mean_rmse(error)
    if config.luma_weight:
        losses["loss/luma"] = config.luma_weight * _mean_rmse(luma(error))
    return losses


def _mean_rmse(error: Tensor) -> Tensor:
    return (error.square().flatten(1).mean(1) + 1e-10).sqrt().mean()


class BackboneTrainer:
    """A network with its data. Its `n`th update follows from the seed and `n`."""

    def __init__(self, job: Job[BackboneConfig]) -> None:
        config, self.task, self.device = job.config, job.task, job.device
        self.config, self.action = config, job.task.actions[0]
        assert self.action.module is not None
        self.network = _made_trainable(self.action.module.to(self.device), config)
        self.optimiser = BackboneOptimiser(self.network, config)
        if job.resumed:
            self.optimiser.load(job.resumed)
        from_scratch = 4e-3 if self.action.reads == ("input",) else 1e-3
        self.rate = config.lr or from_scratch * (0.1 if config.init else 1)

        if self.task.degradation is None and len(set(config.scale)) > 1:
            raise PixelenvError("paired inputs have one scale: name it with --scale")
        crop = config.crop + config.jitter
        data = Data.open(config, crop * max(config.scale), self.task.scale)
        usual = {"synthetic": 0.1, "swap_colours": 0.25}
        shares = {name: 0.0 if config.init else share for name, share in usual.items()}
        shares |= {n: getattr(config, n) for n in usual if getattr(config, n) is not None}
        self.streams = {}
        for scale in set(config.scale):
            is_first = scale == self.task.scale  # real pairs are of the first scale
            task = self.task if is_first else replace(self.task, scale=scale, inputs=None)
            crops, seed = data.crops(task, crop, is_first, **shares), [config.seed, scale]
            self.streams[scale] = SceneStream(
                task, crops, config.batch, seed, self.device, config.reuse, config.jitter
            )
        self.scenes = batched_scenes(self.task, data.validation_pairs(self.task), self.device)

    def update(self, number: int, rate: float) -> tuple[int, Metrics]:
        """Gives the count of output pixels, and metrics to log."""
        first, *others = self.config.scale
        turns = [scale for other in others for scale in (first, other)] or [first]
        rounds, turn = divmod(number, len(turns))
        scale = turns[turn]
        scene = self.streams[scale][rounds * turns.count(scale) + turns[:turn].count(scale)]
        assert scene.truth is not None
        self.network.zero_grad()
        with seeded(seed_from([self.config.seed, number]), self.device):  # for dropout
            result = scene.run(self.action, *scene.read_by(self.action))
            losses = supervised_losses(result, scene.truth, self.config)
        values = torch.stack(list(losses.values()))
        values.sum().backward()
        clip_gradient(self.network, self.config.gradient_clip)
        metrics = dict(zip(losses, values.tolist(), strict=True))
        self.optimiser.step(self.rate * rate)  # last, so that a GPU runs it during the next draw
        return scene.truth[:, 0].numel(), metrics | {"train/learning_rate": self.rate * rate}

    @torch.no_grad()
    def validate(self) -> Validation:
        self.network.eval()
        with torch.compiler.set_stance("force_eager"):
            results = [scene.run(self.action, *scene.read_by(self.action)) for scene in self.scenes]
        self.network.train()
        psnr = mean_psnr(results, self.scenes)
        return Validation(psnr, {"backbone": psnr, "bicubic": bicubic_psnr(self.scenes)})

    def modules(self) -> list[nn.Module]:
        return [self.network]

    def checkpoint(self) -> Checkpoint:
        return self.task.checkpoint()

    def load(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_into(self.network, "actions/0")

    def optimiser_state(self) -> dict[str, Tensor]:
        return self.optimiser.state()


def _made_trainable(network: nn.Module, config: BackboneConfig) -> nn.Module:
    freeze(network, config.freeze, config.name)
    if config.compile:  # block by block, so that all blocks and scales share one compilation
        for block in getattr(network, "body", [network]):
            block.compile(dynamic=False)
    use_winograd(network)
    return network.train()
