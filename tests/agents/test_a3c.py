import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pixelenv
from pixelenv.agents.networks.lean import Lean
from pixelenv.agents.networks.paper import Paper
from pixelenv.agents.networks.router import Router
from pixelenv.agents.runs.presets import make_config
from pixelenv.agents.training.auxiliary import estimate_loss, hint_loss
from pixelenv.agents.training.learner import Learner, discounted, sample
from pixelenv.agents.training.setup import prepare
from pixelenv.checkpoint import read_checkpoint
from pixelenv.task.episode import Episode, Scene
from pixelenv.task.lookup import find_actions

CPU = torch.device("cpu")


def test_a_hand_worked_return():
    rewards = [torch.tensor([1.0, 0]), torch.tensor([2.0, 0]), torch.tensor([4.0, -8])]
    assert torch.stack(discounted(rewards, 0.5)).tolist() == [[3, -2], [4, -4], [4, -8]]


def test_hand_worked_auxiliary_losses():
    scene = Scene(torch.full((1, 3, 4, 4), 0.5), 1, torch.full((1, 3, 4, 4), 0.6))
    assert estimate_loss(torch.full((1, 4, 4), 0.05), scene) == pytest.approx(0.0025 / 0.0101)
    pixelenv.register_action("right", lambda image: image + 0.1, reads="base")
    episode = Episode(scene, find_actions(["keep", "bicubic", "right"], 1))
    log_probabilities = torch.tensor([0.6, 0.3, 0.1]).log().view(1, 3, 1, 1).expand(1, 3, 4, 4)
    assert hint_loss(episode, log_probabilities) == pytest.approx(np.log(4))


def test_sampling_follows_the_probabilities():
    probabilities = torch.tensor([0.1, 0, 0.6, 0.3]).view(1, 4, 1, 1).expand(1, 4, 200, 200)
    counts = torch.bincount(sample(probabilities, torch.Generator().manual_seed(0)).flatten())
    assert (counts / 40_000).tolist() == pytest.approx([0.1, 0, 0.6, 0.3], abs=0.01)


def test_the_papers_network_has_its_size_and_spreads_returns():
    network = Paper(7, 4)
    assert sum(p.numel() for p in network.parameters()) == 487_177
    returns = torch.rand(2, 20, 40)
    assert torch.allclose(network.spread(returns), returns, atol=1e-5)
    torch.nn.init.normal_(network.kernel)
    direct = torch.nn.functional.conv2d(
        returns[:, None], network.kernel.flip(0, 1)[None, None], padding=16
    )
    assert torch.allclose(network.spread(returns), direct[:, 0], atol=1e-3)


@pytest.mark.parametrize("network", [Lean, Router])
@torch.no_grad()
def test_a_texture_is_judged_alike_at_any_size(network):
    survey, texture = network(3, 4).survey, torch.rand(1, 3, 8, 8)
    small, large = (survey(texture.repeat(1, 1, n, n))[1] for n in (6, 32))
    assert torch.allclose(small[..., 6, 6], large[..., 6, 6], atol=1e-4)


@pytest.mark.parametrize("trainer", ["a3c", "ppo"])
def test_solves_a_task_whose_best_action_differs_from_pixel_to_pixel(tmp_path, trainer):
    """Dark pixels arrive five levels too bright, and bright ones five too dark."""
    dots = np.random.default_rng(0).choice(np.uint8([60, 190]), (3, 48, 48))
    (tmp_path / "dots").mkdir()
    for index in range(2):
        Image.fromarray(dots[index]).save(f"dots/{index}.png")

    def faded(truth, scale, rng):
        return np.where(truth < 128, truth + 5, truth - 5)

    nudges = ["minus-one", "keep", "plus-one"]
    workers = {"workers": 2} if trainer == "a3c" else {}
    run = pixelenv.train(
        trainer,
        data="dots",
        scale=1,
        actions=nudges,
        degradation=faded,
        batch=4,
        updates=150,
        **workers,
    )
    assert (pixelenv.upscale(faded(dots[2], 1, None), 1, run) == dots[2]).mean() > 0.97


def test_one_worker_equals_a_plain_loop(quick):
    settings = {key: value for key, value in quick.items() if key != "device"} | {
        "threads": 1,
        "workers": 1,
    }
    setup, _ = prepare(make_config("a3c", settings))
    learner, network = Learner(setup, 0, CPU), setup.agent.network
    adam = torch.optim.Adam(network.parameters())
    for update in range(3):
        learner.backward(update)
        adam.param_groups[0]["lr"] = setup.config.lr / (1 + update / setup.config.decay_updates)
        adam.step()
        place = {"resume": "run"} if update else {"out": "run", **settings}
        stored = read_checkpoint(
            pixelenv.train(updates=update + 1, device="cpu", **place).latest
        ).group("network")
        for name, weight in network.state_dict().items():
            assert torch.allclose(stored[name], weight, atol=2e-5), name


@pytest.mark.parametrize("trainer", ["a3c", "backbone"])
def test_resumed_equals_unbroken(quick, trainer):
    backbone = {
        "name": "espcn",
        "data": quick["data"],
        "crop": 8,
        "batch": 4,
        "schedule": "inverse",
        "device": "cpu",
    }
    settings = backbone if trainer == "backbone" else quick | {"workers": 1, "reuse": 3}
    unbroken = pixelenv.train(trainer, **settings, updates=20)
    resumed = pixelenv.train(
        trainer, resume=pixelenv.train(trainer, **settings, updates=10), updates=20, device="cpu"
    )
    ours, theirs = (read_checkpoint(run.latest).tensors for run in (unbroken, resumed))
    assert ours.keys() == theirs.keys()
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)
    for key in ("updates", "pixel_steps", "learning_rate_factor"):
        assert unbroken.summary[key] == resumed.summary[key]


def test_a_run_counts_each_decision_once(run, quick):
    assert (run.summary["updates"], run.summary["pixel_steps"]) == (21, 21 * 2 * 32 * 32 * 5)
    assert (
        run.summary["pixel_steps_per_second"] == run.summary["pixel_steps"] / run.summary["seconds"]
    )
    assert read_checkpoint(run.latest).tensors["optimiser/0/step"] == pytest.approx(21, abs=3)
    router = pixelenv.train(**quick, network="router", workers=1, updates=1)
    assert router.summary["pixel_steps"] == 2 * 8 * 8 * 5


def test_a_run_logs_to_tensorboard_and_leaves_a_picture(run):
    tags = EventAccumulator(str(run)).Reload().Tags()
    expected = {
        "train/reward",
        "train/entropy",
        "loss/policy",
        "loss/value",
        "share_at_step_5/espcn",
    }
    expected |= {
        "validation/psnr_policy",
        "validation/psnr_best_single_action",
        "speed/pixel_steps_per_second",
    }
    assert expected <= set(tags["scalars"])
    assert tags["images"] == ["actions"]
    assert Image.open(run.picture).width > 1000


def test_a_script_with_no_main_guard_sends_its_own_objects(photos, python, tmp_path):
    """As a notebook would: all is defined in `__main__`, after a large convolution."""
    (tmp_path / "script.py").write_text(f"""
import pixelenv, torch
print("started")
torch.set_num_threads(2)
torch.nn.Conv2d(64, 64, 3)(torch.ones(1, 64, 200, 200))

class Mine(torch.nn.Module):
    def __init__(self, actions):
        super().__init__()
        self.norm, self.head = torch.nn.BatchNorm2d(10), torch.nn.Conv2d(10, actions + 1, 1)
    def forward(self, observation):
        out = self.head(self.norm(observation))
        return out[:, 1:], out[:, 0]

factor = 0.98
run = pixelenv.train(
    data={str(photos)!r}, actions=["keep", lambda image: image * factor], network=Mine,
    degradation=lambda truth, scale, rng: truth[::scale, ::scale], workers=2, updates=4, crop=8
)
rows = pixelenv.benchmark({str(photos)!r}, [run], degradation="clean")
norm = pixelenv.load_policy(run).network.module.norm
print(run.summary["updates"], rows[0]["images"], norm.running_mean.any().item())
""")
    assert python("script.py").split() == ["started", "4", "6", "True"]
