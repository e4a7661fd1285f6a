import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import pixelenv
from pixelenv.actions.builtin import SEVEN
from pixelenv.agents.a3c.auxiliary import (
    degradation_statistics,
    estimate_loss,
    hint_loss,
    worth_loss,
)
from pixelenv.agents.a3c.update import actor_critic_losses, discounted_returns, play_episodes
from pixelenv.agents.common.distribution import PixelCategorical
from pixelenv.agents.networks.base import PolicyNetwork
from pixelenv.agents.networks.lean import Lean
from pixelenv.agents.networks.paper import Paper
from pixelenv.agents.networks.router import BlindRouter, Router
from pixelenv.agents.networks.unet import GaussianUNetPolicy, UNetPolicy
from pixelenv.checkpoint import read_checkpoint
from pixelenv.images.degrade import parse_degradation
from pixelenv.task.choice import MASKED
from pixelenv.task.episode import Episode
from pixelenv.task.scene import Scene
from pixelenv.task.task import make_task


def test_hand_worked_returns_and_losses():
    """Two agents, three steps, and a discount of a half."""
    rewards = [torch.tensor([1.0, 0]), torch.tensor([2.0, 0]), torch.tensor([4.0, -8])]
    returns = discounted_returns(rewards, 0.5)
    assert returns.tolist() == [[3, -2], [4, -4], [4, -8]]
    values = torch.tensor([[1.0, 0], [4, -1], [5, -8]], requires_grad=True)
    taken = torch.tensor([[0.5, 0.25], [1, 0.5], [0.25, 0.5]]).log().requires_grad_()
    entropies = torch.tensor([[0.6, 0.6], [0, 0.6], [0.3, 0.3]])
    losses = actor_critic_losses(taken, values, entropies, returns, 0.5, 0.1)
    # The advantages are 2, -2; 0, -3; -1, 0. Each log-probability is a multiple of -log 2.
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            "loss/policy": (2 * 1 - 2 * 2 - 3 * 1 - 1 * 2) * np.log(2) / 6,
            "loss/value": 0.5 * (4 + 4 + 9 + 1) / 6,
            "loss/entropy": -0.1 * 2.4 / 6,
        }
    )
    sum(losses.values()).backward()
    advantages = torch.tensor([[2.0, -2], [0, -3], [-1, 0]])
    assert torch.allclose(taken.grad, -advantages / 6)
    assert torch.allclose(values.grad, -advantages / 6)  # none of it from the policy's loss


def test_a_hand_worked_rollout():
    class Brighten(PolicyNetwork):
        def forward(self, observation):
            return torch.tensor([MASKED, 0]).view(1, 2, 1, 1), torch.ones(1, 1, 1)

    task = make_task(["keep", "plus-one"], scale=1, steps=2, channels=1)
    scene = Scene(task, torch.zeros(1, 1, 1, 1), torch.full((1, 1, 1, 1), 3 / 255))
    rollout = play_episodes(Brighten(), Episode(scene), reward_scale=255**2)
    assert [each.item() for each in rollout.rewards] == pytest.approx([9 - 4, 4 - 1])
    assert [each.item() for each in rollout.log_probabilities] == [0, 0]


def test_hand_worked_auxiliary_losses():
    pixelenv.register_action("nearer", lambda image: image + 0.02, reads="base")
    pixelenv.register_action("further", lambda image: image - 0.01, reads="base")
    task = make_task(["keep", "further", "nearer"], scale=1)
    scene = Scene(task, torch.full((1, 3, 4, 4), 0.5), torch.full((1, 3, 4, 4), 0.6))
    assert estimate_loss(torch.full((1, 4, 4), 0.05), scene) == pytest.approx(0.0025 / 0.0101)
    logits = torch.tensor([0.6, 0.3, 0.1]).log().view(1, 3, 1, 1).expand(1, 3, 4, 4)
    regret, below_bicubic = 20 * np.log10(0.11 / 0.08), 20 * np.log10(0.11 / 0.1)
    expected = (regret + 2 * below_bicubic) * np.log(1 + 0.3 / 0.1) / 2
    assert hint_loss(scene, logits, caution=2) == pytest.approx(expected, rel=0.01)


def test_degradation_statistics_tell_blur_aliasing_and_noise_apart(photo):
    specs = ("clean", "blur:0.8", "resize:linear", "noise:10")
    pairs = [(parse_degradation(spec)(photo, 4, np.random.default_rng(0)), photo) for spec in specs]
    clean, blurred, aliased, noisy = degradation_statistics(
        Scene.from_pairs(make_task(["keep"]), pairs, torch.device("cpu"))
    )
    assert clean[:4].abs().max() < 0.05
    assert blurred[:3].sum() < -1
    assert aliased[3] == pytest.approx(2, abs=0.3)  # a gain of 1, doubled
    # Luma has 0.67 of the sigma of noise that is independent in each channel.
    assert noisy[4] == pytest.approx(np.log((0.67 * 10 / 255) ** 2) / 4 + 2.2, abs=0.05)


def test_sampling_follows_the_probabilities_and_so_does_the_entropy():
    logits = torch.tensor([0.1, 0, 0.6, 0.3]).log().clamp_min(MASKED)
    distribution = PixelCategorical(logits.view(1, 4, 1, 1).expand(1, 4, 200, 200))
    counts = torch.bincount(distribution.sample().flatten())
    assert (counts / 40_000).tolist() == pytest.approx([0.1, 0, 0.6, 0.3], abs=0.01)
    assert counts[1] == 0
    expected = torch.distributions.Categorical(logits=logits).entropy()
    assert distribution.entropy()[0, 0, 0] == pytest.approx(expected)


def test_the_papers_network_has_its_size_and_spreads_returns():
    network = Paper(make_task(SEVEN))
    assert sum(p.numel() for p in network.parameters()) == 487_177
    returns = torch.rand(2, 20, 40)
    assert torch.allclose(network.spread(returns), returns, atol=1e-5)
    torch.nn.init.normal_(network.kernel)
    direct = torch.nn.functional.conv2d(
        returns[:, None], network.kernel.flip(0, 1)[None, None], padding=16
    )
    assert torch.allclose(network.spread(returns), direct[:, 0], atol=1e-3)


@pytest.mark.parametrize("network", [Lean, Router, BlindRouter])
@torch.no_grad()
def test_a_texture_is_judged_alike_at_any_size(network):
    survey, texture = network(make_task(SEVEN)).survey, torch.rand(1, 3, 8, 8)
    small, large = (survey(texture.repeat(1, 1, n, n))[1] for n in (6, 32))
    leeway = 0.02 if network is BlindRouter else 1e-3  # its fourth layer just reaches the padding
    assert (small[..., 6, 6] - large[..., 6, 6]).abs().max() < leeway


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


def test_one_worker_equals_a_plain_loop(quick, learner_for):
    settings = {key: value for key, value in quick.items() if key != "device"}
    settings |= {"threads": 1, "workers": 1, "network": "lean"}
    learner = learner_for(**settings)
    setup, network = learner.setup, learner.setup.agent.network
    adam = torch.optim.Adam(network.parameters())
    for update in range(3):
        learner.shared.start({})  # so that it pulls the weights that Adam has left here
        learner.compute_gradients(update, update)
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


def test_worth_rises_with_the_mean_gain_and_not_the_usual_one():
    def best_for(gains):
        gains, worths = torch.tensor(gains).view(1, 1, 1, -1), torch.linspace(-5, 5, 41)
        return min(worths, key=lambda worth: worth_loss(worth.expand_as(gains), gains))

    assert best_for([-0.1]) < best_for([0.2]) < best_for([0.0, 0.0, 3.0]) < best_for([5.0])


@pytest.mark.parametrize("network", ["effort-router", "light-router"])
def test_a_router_learns_worth_and_effort_follows_it(learner_for, photo, network):
    learner = learner_for(network=network, actions=["bicubic", "adfsr"], scale=2)
    learner.compute_gradients(0, 0)
    agent = learner.setup.agent
    assert learner.metrics["loss/worth"] > 0 < agent.network.worth[-1].bias.grad.abs()
    agent.network.head.bias.data[1] = 50
    agent.worth = lambda observation: torch.tensor([[[[0.0, 15.0]]]])
    light, some = (pixelenv.upscale(photo[:32, :128], 2, agent, effort=e) for e in (0, 0.25))
    changed = (light != some).any(2)
    assert not changed[:, :112].any() and changed[:, 128:].mean() > 0.1


@given(st.integers(1, 20), st.integers(1, 20))
@torch.no_grad()
def test_the_unets_two_views_line_up_at_any_size(height, width):
    task = make_task(["minus-one", "plus-one"], scale=1, channels=1)
    network = UNetPolicy(task).eval()
    # With these, its estimate is a quarter of what the base is above grey.
    network.head = network.tail = nn.Identity()
    network._level = lambda features, level: features
    image = torch.rand(1, 1, height, width) * 0.4 + 0.3
    observation = Episode(Scene(task, image)).observe()
    logits, _ = network(observation)
    assert torch.allclose(observation.memory["estimate"], (image[:, 0] - 0.5) / 4, atol=1e-6)
    assert torch.equal(logits.argmax(1).bool(), image[:, 0] > 0.5)


@torch.no_grad()
def test_an_estimate_past_black_or_white_makes_the_unet_no_surer():
    task = make_task(["minus-one", "plus-one"], scale=1, channels=1)
    network, results = UNetPolicy(task), []
    for estimate in (1.0, 1e6):
        observation = Episode(Scene(task, torch.zeros(1, 1, 4, 4))).observe()
        observation.memory["estimate"] = torch.full((1, 4, 4), estimate)
        results.append(network(observation)[0])
    assert torch.equal(*results)


def test_rewards_draw_back_a_gaussian_estimate_that_is_past_every_outcome():
    task = make_task(["minus-one", "plus-one"], scale=1, channels=1)
    observation = Episode(Scene(task, torch.full((1, 1, 4, 4), 0.5))).observe()
    estimate = observation.memory["estimate"] = torch.full((1, 4, 4), 4.5 / 255).requires_grad_()
    chance = GaussianUNetPolicy(task)(observation)[0].softmax(1)[:, 0]
    # The misses are 5.5 and 3.5 levels, and (5.5² - 3.5²) / (2 · 3²) is 1.
    assert torch.allclose(chance, torch.tensor(-1.0).sigmoid(), atol=1e-4)
    chance.sum().backward()
    assert (estimate.grad < -1).all()


def test_frozen_layers_keep_the_weights_that_they_started_from(learner_for):
    frozen = ["survey", "head", "estimate", "decide"]
    start = pixelenv.load_policy("fast")
    settings = {"network": "effort-router", "init": "fast", "actions": ["bicubic", "adfsr"]}
    learner = learner_for(**settings, freeze=frozen)
    network = learner.setup.agent.network
    before = {key: weight.clone() for key, weight in network.state_dict().items()}
    learner.compute_gradients(0, 0)
    learner.apply_gradients(1)
    learner.shared.pull()
    moved = {k.split(".")[0] for k, w in network.state_dict().items() if not w.equal(before[k])}
    assert moved == {"worth"}
    assert network.estimate.weight.equal(start.network.estimate.weight)
    for layers, cause in ([*frozen, "worth"], "leave one to learn"), (["tail"], "no layer named"):
        with pytest.raises(pixelenv.PixelenvError, match=cause):
            learner_for(**settings, freeze=layers)


def test_a_router_without_worth_can_start_from_photo(learner_for):
    network = learner_for(network="blind-router", init="photo").setup.agent.network
    assert network.estimate.weight.equal(pixelenv.load_policy("photo").network.estimate.weight)
