from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions.lookup import find_action
from pixelenv.agents.runs.presets import make_config, preset_names, read_preset
from pixelenv.checkpoint import read_checkpoint
from pixelenv.hardware import precision
from pixelenv.perception.vgg import VGGDistance
from pixelenv.sr_backbones.catalogue import pretrained
from pixelenv.task.episode import Episode
from pixelenv.task.scene import Scene
from pixelenv.task.task import make_task


def test_the_distance_is_that_of_conv2_2(vgg_shaped, vgg_file):
    def features(x):
        x = (x - torch.tensor([0.485, 0.456, 0.406])[:, None, None]) / torch.tensor(
            [0.229, 0.224, 0.225]
        )[:, None, None]
        for index in (0, 2, 5, 7):
            x = F.conv2d(
                F.max_pool2d(x, 2) if index == 5 else x,
                vgg_shaped[f"features.{index}.weight"],
                padding=1,
            ).relu()
        return x

    a, b = torch.rand(2, 1, 3, 12, 12)
    with precision("float32"):
        assert VGGDistance(vgg_file)(a, b).item() == pytest.approx(
            F.mse_loss(features(a), features(b)).item(), rel=1e-4
        )


def test_without_the_weights_it_says_how_to_go_on(quick, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(PixelenvError, match=r"timm/vgg19.*--vgg vgg16.*--vgg FILE"):
        pixelenv.train(**quick, finetune=True, out="run")
    assert not Path("run").exists()


def test_a_backbone_learns_only_from_its_own_pixels():
    tuned = [find_action(name).with_own_weights() for name in ("espcn", "edsr-lite")]
    task = make_task(["keep", *tuned], scale=2)
    episode = Episode(Scene(task, torch.rand(1, 3, 6, 6) / 2 + 0.25), tuned)
    choice = torch.zeros(1, 12, 12).long()
    choice[:, :4] = 1
    episode.advance(choice)
    output = episode.scene.outputs[tuned[0]]
    output.retain_grad()
    episode.current.sum().backward()
    assert torch.equal(output.grad[:, 0], choice.float())
    assert all(p.grad is None for p in tuned[1].module.parameters())


def test_every_chosen_network_is_tuned_and_no_other(quick, vgg_file, photo):
    class NeverTheLast(torch.nn.Conv2d):
        def __init__(self, actions):
            super().__init__(10, actions + 1, 1)

        def forward(self, observation):
            out = super().forward(observation)
            return torch.cat([out[:, :-2], out[:, -2:-1] - 1e4], dim=1), out[:, -1]

    pixelenv.register_action("mine", torch.nn.Conv2d(3, 3, 3, padding=1))
    names = ["adfsr", "drfan", "mine", "msrcnn-current", "espcn"]
    before = [
        {k: v.clone() for k, v in find_action(name).module.state_dict().items()} for name in names
    ]
    run = pixelenv.train(
        **quick | {"actions": names},
        network=NeverTheLast,
        finetune=True,
        vgg=vgg_file,
        workers=2,
        updates=2,
    )

    def changed(modules):
        return [
            any(not torch.equal(v, old[k]) for k, v in m.state_dict().items())
            for m, old in zip(modules, before, strict=True)
        ]

    assert changed(action.module for action in pixelenv.load_policy(run).actions) == [True] * 4 + [
        False
    ]
    assert not any(changed(find_action(name).module for name in names))


def test_no_cached_output_outlives_its_weights(learner_for):
    pixelenv.register_action("frozen", lambda image: image, reads="base", cost=1)
    learner = learner_for(actions=["frozen", "espcn"], finetune=True, vgg_weight=0, pixel_weight=1)
    for update in range(2):
        learner.compute_gradients(update, update)
    [scene] = learner.scenes.pool.values()
    assert [action.name for action in scene.outputs] == ["frozen"]


@pytest.mark.slow
def test_real_vgg_weights_lower_the_vgg_distance(quick, photos):
    try:
        VGGDistance("vgg16")
    except PixelenvError:
        pytest.skip("VGG-16 cannot be downloaded")
    run = pixelenv.train(
        **quick | {"actions": ["espcn"], "crop": 12, "batch": 4},
        degradation="clean",
        finetune=True,
        vgg="vgg16",
        workers=2,
        updates=40,
    )
    tuned, shipped = pixelenv.benchmark(photos, [run, "espcn"], vgg="vgg16")[:2]
    assert tuned["vgg"] < 0.97 * shipped["vgg"]
    assert not torch.equal(
        read_checkpoint(run).tensors["actions/0/head.weight"], pretrained("espcn").head.weight
    )


ONE_OF_EACH_KIND = ("fast", "paper", "drfan", "adfsr-wild")


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_names_settings_and_actions_that_exist(preset):
    config = make_config(read_preset(preset)["trainer"], read_preset(preset))
    if config.kind == "backbone":
        assert all(find_action(name).backbone for name in (config.name, config.init) if name)
    else:
        assert len(make_task(**config.task_settings()).actions) == len(config.actions)


@pytest.mark.parametrize(
    "preset",
    [
        pytest.param(name, marks=[] if name in ONE_OF_EACH_KIND else pytest.mark.slow)
        for name in preset_names()
    ],
)
def test_every_preset_makes_an_update(preset, photos, vgg_file):
    trainer = read_preset(preset)["trainer"]
    small = {"data": photos, "crop": 6, "batch": 1, "validation_crops": 1, "updates": 1}
    extra = {"workers": 1, "accumulate": 2, "vgg": vgg_file} if trainer == "a3c" else {}
    extra |= {"compile": False} if trainer == "backbone" else {}
    run = pixelenv.train(trainer, config=preset, **small, **extra)
    moments = [
        tensor
        for name, tensor in read_checkpoint(run.latest).tensors.items()
        if name.endswith("exp_avg")
    ]
    assert run.summary["updates"] == 1
    assert any(moment.any() for moment in moments)
