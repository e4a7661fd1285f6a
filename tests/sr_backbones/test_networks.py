import math

import pytest
import torch
from plain_adfsr import ADFSR as PlainADFSR
from plain_drfan import DRFAN as PlainDRFAN

import pixelenv
from pixelenv.actions.action import COST_PIXELS
from pixelenv.actions.lookup import find_action
from pixelenv.agents.runs.presets import make_config, read_preset
from pixelenv.hardware import precision
from pixelenv.sr_backbones.adfsr import ADFSR, CSDW
from pixelenv.sr_backbones.catalogue import BACKBONES, pretrained, weights_hash
from pixelenv.sr_backbones.drfan import DRFAN
from pixelenv.sr_backbones.layers import TokenNorm
from pixelenv.sr_backbones.msrcnn import MSRCNN
from pixelenv.task.scene import Scene
from pixelenv.task.task import make_task

# Set5 at x2, x3 and x4, then Set14 and BSD100 at x4.
PUBLISHED = {
    "espcn": (36.994, 33.020, 30.753, 27.720, 27.019),
    "msrcnn": (37.412, 33.652, 31.410, 28.165, 27.296),
    "vdsr": (37.463, 33.705, 31.492, 28.239, 27.344),
    "edsr-lite": (37.545, 33.867, 31.612, 28.294, 27.373),
    "drfan": (37.944, 34.433, 32.245, 28.591, 27.644),
    "adfsr": (37.932, 34.440, 32.258, 28.627, 27.643),
    "edsr-lite-robust": (36.730, 33.132, 30.821, 27.762, 27.048),
    "adfsr-robust": (37.489, 34.033, 31.846, 28.402, 27.487),
}
QUICK = ("espcn", "edsr-lite", "adfsr")
ARCHITECTURES = ("espcn", "vdsr", "msrcnn", "srcnn-per-scale", "edsr-lite", "drfan", "adfsr")
COLUMNS = [("Set5", 2), ("Set5", 3), ("Set5", 4), ("Set14", 4), ("BSD100", 4)]


def count(network):
    return sum(p.numel() for p in network.parameters())


@pytest.mark.parametrize(
    ("name", "column"),
    [
        pytest.param(name, i, marks=[] if i == 2 and name in QUICK else pytest.mark.slow)
        for name in PUBLISHED
        for i in range(5)
    ],
)
def test_reproduces_the_model_card(shared, name, column):
    dataset, scale = COLUMNS[column]
    [row] = pixelenv.benchmark(shared / "data" / dataset, name, scale, precision="float32")
    assert row["psnr"] == pytest.approx(PUBLISHED[name][column], abs=0.01)


@pytest.mark.parametrize("name", ["adfsr", "adfsr-robust", "drfan"])
@pytest.mark.parametrize("batch", [1, 2])
def test_equals_the_plain_definition_and_so_do_its_gradients(name, batch):
    ours = pretrained(name)
    plain = (PlainDRFAN if name == "drfan" else PlainADFSR)(ours.scales)
    plain.load_state_dict(ours.state_dict())
    image = torch.rand(batch, 3, 13, 18, generator=torch.Generator().manual_seed(0))
    results = [network(image, 3) for network in (ours, plain)]
    assert torch.allclose(*results, atol=1e-4)
    for result in results:
        result.square().mean().backward()
    gradients = ours.head.weight.grad, plain.head.weight.grad
    assert (gradients[0] - gradients[1]).norm() < 1e-2 * gradients[1].norm()


@pytest.mark.parametrize("name", BACKBONES)
def test_released_weights_never_change(root, name):
    assert weights_hash(name)[:16] in (root / "sr_backbones/MODEL_CARD.md").read_text()


@pytest.mark.parametrize("name", ARCHITECTURES)
@torch.no_grad()
def test_reduced_precision_is_close_on_extremes(name):
    board = (torch.arange(16)[:, None] + torch.arange(16)) % 2
    images = torch.stack([board * 0, board * 0 + 1, board])[:, None].expand(-1, 3, -1, -1).float()
    action = find_action(name)
    reduced = Scene(make_task([action], scale=2), images).output(action).clamp(0, 1)
    with precision("float32"):
        exact = Scene(make_task([action], scale=2), images).output(action).clamp(0, 1)
    assert (reduced - exact).abs().mean((1, 2, 3)).max() < 2 / 255


@pytest.mark.parametrize("offset", [0, 20])
@pytest.mark.parametrize("width", [36, 48, 60])
def test_the_reduced_layer_norm_is_torchs_and_so_is_its_gradient(width, offset):
    norm, direction = TokenNorm(width), torch.randn(2, 3, 5, width)
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    x = (torch.randn(2, 3, 5, width) + offset).bfloat16().requires_grad_()
    ours, torchs = (
        (y, *torch.autograd.grad((y * direction).sum(), [x, *norm.parameters()]))
        for y in (norm(x), torch.nn.LayerNorm.forward(norm, x.float()))
    )
    for found, expected in zip(ours, torchs, strict=True):
        assert (found - expected).norm() < 0.02 * expected.norm()


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_declared_cost_is_what_torch_counts(name):
    action = find_action(name)
    assert action.multiply_adds(4) * COST_PIXELS / 1e9 == pytest.approx(action.cost, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [{"branches": b} for b in (["low"], ["high"], ["low", "low"], ["high", "high"])]
    + [{part: False} for part in ("dmsop", "assa", "lffn", "dynamic")],
    ids=str,
)
def test_each_adfsr_variant_differs_and_uses_all_its_weights(options):
    network = ADFSR(scales=[2], depth=2, **options)
    assert count(network) != count(ADFSR(scales=[2], depth=2))
    network(torch.rand(2, 3, 9, 9), 2).sum().backward()
    assert all(p.grad is not None for p in network.parameters())


def test_drfan_models_add_sgfn_and_gab():
    models = {model: DRFAN(scales=[2], depth=1, model=model) for model in "ABCD"}
    a, b, c, d = map(count, models.values())
    assert a < b < c < d
    for network in models.values():
        network(torch.rand(1, 3, 9, 9), 2).sum().backward()
        assert all(p.grad is not None for p in network.parameters())


@pytest.mark.parametrize(
    ("preset", "published"), [("-a", 1035), ("-b", 1087), ("-c", 952), ("", 1057)]
)
def test_drfans_presets_have_the_parameters_of_its_table_1(preset, published):
    options = make_config("backbone", read_preset(f"drfan{preset}")).options
    assert count(DRFAN(scales=[4], **options)) == pytest.approx(1000 * published, rel=0.005)


@pytest.mark.parametrize(("competitive", "share"), [(1, 0.9), (2, 0.75)])
def test_competing_weights_sum_to_one(competitive, share):
    fusion = CSDW(6, competitive)
    torch.nn.init.zeros_(fusion.weigh[-1].weight)
    # At the first temperature, these give sigmoids of 1/4 and 3/4, and odds of 1 to 9.
    fusion.weigh[-1].bias.data = torch.tensor([-0.5, 0.5]).repeat_interleave(6) * math.log(3)
    low = torch.ones(1, 6, 2, 2)
    assert torch.allclose(fusion(low, 2 * low), low + share)


def test_an_msrcnn_block_is_two_3x3_layers():
    assert count(MSRCNN(5)) - count(MSRCNN(4)) == 2 * (64 * 64 * 9 + 64)
