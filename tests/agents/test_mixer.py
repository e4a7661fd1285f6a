import pytest
import torch

import pixelenv
from pixelenv.actions.lookup import find_action
from pixelenv.agents.networks.base import ESTIMATE
from pixelenv.agents.networks.mixer import Mixer
from pixelenv.hardware import precision
from pixelenv.task.episode import Episode
from pixelenv.task.scene import Scene
from pixelenv.task.task import make_task


@pytest.mark.parametrize(
    ("settings", "network", "batch"),
    [
        ({}, "mixer", 1),
        ({"batch": 3, "actions": ["keep", "adfsr", "drfan"]}, "mixer", 3),
        ({"network": "mixer", "price": 0.1}, "mixer", 1),
        ({"network": "lean"}, "lean", 4),
        ({"config": "seven"}, "lean", 4),
        ({"init": "seven"}, "lean", 4),
        ({"price": 0.1}, "lean", 4),
        ({"reward": "ssim"}, "lean", 4),
        ({"finetune": True}, "lean", 4),
        ({"estimate_weight": 0}, "lean", 4),
        ({"actions": ["keep", "sharpen"]}, "lean", 4),
        ({"actions": ["espcn", "srcnn-current"]}, "lean", 4),
        ({"actions": ["espcn", "huge"]}, "lean", 4),
    ],
)
def test_it_is_the_default_where_it_suits_the_task(monkeypatch, settings, network, batch):
    pixelenv.register_action("huge", lambda image: image, reads="base", cost=900)
    monkeypatch.setattr("pixelenv.api.training._run", lambda job: job.config)
    config = pixelenv.train("a3c", device="cpu", **settings)
    assert (config.network, config.batch) == (network, batch)


@torch.no_grad()
def test_its_estimate_is_the_mean_of_the_networks_and_what_each_gate_adds():
    for name, by in (("up", 0.1), ("down", -0.04)):
        pixelenv.register_action(name, lambda image, by=by: image + by, reads="base", cost=1)
    task = make_task(["up", "plus-one", "down"], scale=2)
    mixer, episode = Mixer(task), Episode(Scene(task, torch.full((1, 3, 5, 7), 0.5)))
    for weight in (*mixer.gates.parameters(), *mixer.correct.parameters()):
        weight.zero_()
    mixer.gates.bias.copy_(torch.tensor([0.5, 9, 1]))
    estimate = mixer.look(episode.observe())[ESTIMATE]
    assert torch.allclose(estimate, torch.full((1, 10, 14), 0.03 + 0.05 - 0.04), atol=1e-5)


def test_a_heavy_network_does_not_run_on_unplayed_crops(learner_for):
    learner = learner_for(network="mixer", actions=["keep", "vdsr"], batch=1, unplayed=3)
    counts = []
    hook = find_action("vdsr").module.register_forward_pre_hook(
        lambda _, given: counts.append(len(given[0]))
    )
    with hook, precision("float32"):
        learner.compute_gradients(0, 0)
    assert counts == [1]
