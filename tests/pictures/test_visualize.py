import numpy as np
import pytest
import torch
from PIL import Image, ImageColor

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions.lookup import find_action
from pixelenv.images.resize import shrink
from pixelenv.pictures.analysis import diffusion_index, power_spectrum, receptive_field


class Stripes:
    """In step s, row r takes action (r + s) % 3."""

    actions = ("minus-one", "espcn", "plus-one")

    def act(self, observation):
        count, _, height, width = observation.current.shape
        return ((torch.arange(height) + observation.step) % 3)[:, None].expand(count, -1, width)


def test_the_arrays_tell_the_episode(photo):
    files = pixelenv.visualize(photo[:32, :48], "out", Stripes(), 2, "noise:5")
    arrays = np.load(files["arrays"])
    assert arrays["actions"][:, 4, 0].tolist() == [1, 2, 0, 1, 2]
    assert arrays["shares"][0].tolist() == [11 / 32, 11 / 32, 10 / 32]
    assert (arrays["rewards"].shape, arrays["psnr"].shape) == ((5, 32, 48), (6,))
    animation = Image.open(files["animation"])
    animation.seek(5)
    for picture in (animation, Image.open(files["sheet"])):
        colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 24)}
        assert {ImageColor.getrgb(find_action(name).colour) for name in Stripes.actions} <= colours


@pytest.mark.parametrize("size", [(1, 1), (4, 200)])
def test_an_input_as_it_is_has_no_rewards(photo, size):
    files = pixelenv.visualize(photo[: size[0], : size[1]], "out", "espcn", 2, as_is=True)
    assert set(np.load(files["arrays"])) == {
        "actions",
        "names",
        "shares",
        "probabilities",
        "entropy",
    }


def test_regret_is_what_the_best_action_would_have_earned_more():
    class Brighten:
        actions, steps = ("minus-one", "plus-one"), 2

        def act(self, observation):
            return torch.tensor([0.0, np.log(3)])[None, :, None, None].expand(1, 2, 4, 4).float()

    small, truth = np.full((4, 4, 3), 100, np.uint8), np.full((8, 8, 3), 100, np.uint8)
    truth[:, :4], truth[:, 4:] = 97, 110
    arrays = np.load(pixelenv.visualize(small, "out", Brighten(), 2, truth=truth)["arrays"])
    # Three levels too bright: the squared error goes to 16 where it could have gone to 4.
    assert arrays["regret"][:, 0, 0] * 255**2 == pytest.approx([3 * 12, 3 * (25 - 9)], rel=1e-3)
    assert not arrays["regret"][:, :, 4:].any()
    assert arrays["probabilities"].shape == (2, 2, 8, 8)
    assert arrays["probabilities"][1, :, 5, 5] == pytest.approx([0.25, 0.75])
    assert arrays["entropy"] == pytest.approx(0.5623, abs=1e-4)
    assert "values" not in arrays


def test_a_trained_policy_takes_its_likeliest_action_and_has_values(run, photo):
    arrays = np.load(pixelenv.visualize(photo[:32, :48], "out", run)["arrays"])
    assert arrays["values"].shape == arrays["regret"].shape == (5, 32, 48)
    assert arrays["probabilities"].sum(1) == pytest.approx(1, abs=1e-5)
    assert (arrays["probabilities"].argmax(1) == arrays["actions"]).mean() > 0.85
    assert arrays["values"].std() > 0 == arrays["regret"].min()


def test_a_real_pair_is_cropped_together_and_must_match(photo, cli):
    Image.fromarray(photo).save("truth.png")
    Image.fromarray(shrink(photo, 4)).save("input.png")
    command = "visualize input.png --truth truth.png --policy bicubic --out out"
    assert cli(*f"{command} --crop 20 10 16 12".split())[0] == 0
    arrays = np.load("out/maps.npz")
    assert arrays["actions"].shape[1:] == (48, 64) and arrays["psnr"][0] > 26
    assert "2 times the size of its 64x48 input" in cli(*f"{command} --scale 2".split())[2]


def test_espcns_receptive_field_is_nine_pixels_wide():
    field = receptive_field(find_action("espcn"), torch.rand(1, 3, 21, 21), 2)
    assert np.flatnonzero(field.any(0)).tolist() == list(range(6, 15))


def test_hand_worked_diffusion_indices():
    assert diffusion_index(np.ones((5, 5))) == pytest.approx(100)
    assert diffusion_index(np.array([0, 0, 0, 7])) == pytest.approx(25)


def test_a_waves_spectrum_peaks_at_its_frequency():
    wave = torch.cos(torch.arange(16) * 2 * torch.pi * 3 / 16).expand(2, 16, 16)
    assert np.argwhere(power_spectrum(wave) > 1).tolist() == [[8, 5], [8, 11]]


@pytest.mark.slow
def test_attention_draws_on_more_pixels_than_three_convolutions(photo):
    image = photo[:64, :64]
    results = {name: pixelenv.analyze(name, image, name, 2) for name in ("espcn", "drfan", "srcnn")}
    assert results["drfan"]["diffusion_index"] > results["espcn"]["diffusion_index"]
    assert np.load("srcnn/analysis.npz")["power_spectrum"].shape == (64, 64)
    pixelenv.analyze("drfan", image, "last", 2, layer="body.0.gab")
    assert np.load("last/analysis.npz")["power_spectrum"].shape == (32, 32)
    with pytest.raises(PixelenvError, match="did you mean 'body'"):
        pixelenv.analyze("espcn", image, "out", layer="bdy")
