import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from pixelenv.agents.common.winograd import Winograd, WinogradConv2d, use_winograd

sides, counts = st.integers(1, 90), st.integers(1, 5)


@given(
    counts, counts, counts, sides, sides, st.integers(1, 4), st.sets(st.integers(0, 2), min_size=1)
)
def test_the_gradients_are_torchs(images, inputs, outputs, height, width, dilation, wanted):
    random = torch.Generator().manual_seed(0)
    shapes = (images, inputs, height, width), (outputs, inputs, 3, 3), (outputs,)
    given = [torch.randn(shape, generator=random) for shape in shapes]
    learning = [given[index].requires_grad_() for index in wanted]
    gradient = torch.randn(images, outputs, height, width, generator=random)
    before = gradient.clone()
    ours = torch.autograd.grad(Winograd.apply(*given, dilation), learning, gradient)
    theirs = torch.autograd.grad(F.conv2d(*given, 1, dilation, dilation), learning, before)
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).abs().max() < 1e-4 * max(b.abs().max(), 1)
    assert torch.equal(gradient, before)


@pytest.mark.parametrize(
    ("options", "suits"),
    [
        ({}, True),
        ({"padding": 3, "dilation": 3, "bias": False}, True),
        ({"padding": 0}, False),
        ({"padding": (1, 2), "dilation": (1, 2)}, False),
        ({"padding_mode": "reflect"}, False),
        ({"stride": 2}, False),
        ({"groups": 2}, False),
    ],
)
def test_only_plain_layers_are_swapped_and_all_learn_as_before(monkeypatch, options, suits):
    monkeypatch.setattr("torch.backends.cpu.get_cpu_capability", lambda: "AVX2")
    layer, x = torch.nn.Conv2d(64, 64, 3, **{"padding": 1} | options), torch.randn(1, 64, 45, 46)

    def gradient():
        return torch.autograd.grad(layer(x).relu_().square().mean(), layer.weight)[0]

    plain = gradient()
    use_winograd(layer)
    assert isinstance(layer, WinogradConv2d) == suits
    assert (gradient() - plain).abs().max() < 1e-4 * plain.abs().max()
