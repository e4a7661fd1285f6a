from functools import partial

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from skimage.metrics import peak_signal_noise_ratio as psnr

import pixelenv
from pixelenv import PixelenvError
from pixelenv.images.degrade import parse_degradation
from pixelenv.images.resize import enlarge, shrink
from pixelenv.upscaling.engine import Upscaler
from pixelenv.upscaling.moire import stripes
from pixelenv.upscaling.routing import per_cell, refine, worthiest
from pixelenv.upscaling.tile_scene import Meter
from pixelenv.upscaling.tiles import even_grid

CPU = torch.device("cpu")


def degraded(spec, truth, scale):
    return parse_degradation(spec)(truth, scale, np.random.default_rng(0))


def work_of(policy, image, scale=2, **options):
    meter = Meter()
    Upscaler(pixelenv.load_policy(policy, scale), CPU, **options)(image, meter=meter)
    return {action.name: pixels / scale**2 for action, pixels in meter.pixels.items()}


@given(st.integers(1, 300), st.integers(1, 300), st.integers(8, 128), st.booleans())
def test_tiles_cover_each_pixel_once(height, width, side, any_shape):
    covered = np.zeros((height, width), int)
    for box in even_grid(height, width, side, any_shape):
        covered[box.slices()] += 1
        assert 0 < box.area <= side * side
    assert (covered == 1).all()


@pytest.mark.parametrize("policy", ["srcnn", "drfan", "adfsr", "photo", "fast", "seven"])
def test_any_size_comes_out_exactly_scale_times_as_large(photo, policy):
    for height, width in ((1, 1), (2, 3), (1, 200), (17, 31), (65, 65)):
        result = pixelenv.upscale(photo[:height, :width], 2, policy, tile=64)
        assert result.shape == (2 * height, 2 * width, 3)
        assert abs(result.mean() - photo[:height, :width].mean()) < 3


@pytest.mark.parametrize("policy", ["adfsr", "drfan", "msrcnn", "photo"])
def test_tiled_against_whole(photo, policy):
    small = shrink(photo, 2)
    leeway = 0.25 if policy == "photo" else 0.03  # it judges each tile for itself
    whole, tiled = (pixelenv.upscale(small, 2, policy, tile=tile) for tile in (0, 64))
    assert psnr(photo, tiled) == pytest.approx(psnr(photo, whole), abs=leeway)
    assert np.abs(whole[:, 126:130] - tiled[:, 126:130].astype(float)).mean() < 1


@pytest.mark.parametrize("steps", [1, 5, 10])
def test_an_actions_reach_grows_with_every_step(photo, steps):
    pixelenv.register_action(
        "shift", lambda image: F.pad(image, (4, -4, 0, 0), mode="replicate"), margin=4
    )

    class Always:
        actions = ("shift",)

        def act(self, observation):
            return observation.input[:, 0].long() * 0

    Always.steps = steps
    whole, tiled = (pixelenv.upscale(photo, 1, Always(), tile=tile) for tile in (0, 32))
    assert np.array_equal(whole[:, 4 * steps :], photo[:, : -4 * steps])
    assert np.array_equal(whole, tiled)


@given(
    st.sampled_from(["uint8", "uint16", "float32", "float64", ">u2"]),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
)
def test_the_same_kind_of_array_comes_back(dtype, channels):
    white = {"uint8": 255, "uint16": 65535, ">u2": 65535}.get(dtype, 1)
    image = (np.random.default_rng(0).uniform(0.1, 1, (5, 7, *channels)) * white).astype(dtype)
    assert np.allclose(pixelenv.upscale(image[::-1], 1, "keep"), image[::-1], atol=1e-6)
    large = pixelenv.upscale(image, 3, "espcn")
    assert (large.dtype, large.shape) == (image.dtype, (15, 21, *channels))


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((3, 8, 8), np.uint8),
        np.zeros((0, 4), np.uint8),
        np.zeros((4, 4), int),
        np.full((4, 4), 200.0),
        np.full((4, 4), np.nan),
    ],
)
def test_bad_arrays_are_refused(image):
    with pytest.raises(PixelenvError, match="image is"):
        pixelenv.upscale(image)


def test_a_pillow_image_is_read_by_its_colours(photo):
    palette = Image.fromarray(photo[:8, :8]).quantize(16)
    assert np.array_equal(pixelenv.upscale(palette, 1, "keep"), palette.convert("RGB"))


def test_a_result_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**9}))
    with pytest.raises(PixelenvError, match=r"needs 4\.8 GB"):
        pixelenv.upscale(np.broadcast_to(np.uint8(0), (10_000, 10_000, 3)))


def test_alpha_is_enlarged_with_no_dark_fringe():
    image = Image.new("RGBA", (32, 32))
    ImageDraw.Draw(image).ellipse((8, 8, 24, 24), (255, 220, 0, 255))
    large = pixelenv.upscale(np.asarray(image), 4, "fast")
    assert large[..., 3].mean() == pytest.approx(np.asarray(image)[..., 3].mean(), abs=1.5)
    assert np.abs(large[large[..., 3] > 0][:, :3] - np.array([255, 220, 0])).max() <= 1


def test_grey_stays_grey_beside_colour(photo):
    image = photo[:48, :64].copy()
    image[:, :32] = image[:, :32, 1:2]
    large = pixelenv.upscale(image, 2, "edsr-lite")
    assert np.ptp(large[:, :56], axis=2).max() == 0
    assert np.ptp(large[:, 72:], axis=2).mean() > 10


@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 255, 0), (255, 255, 255), (0, 0, 0)])
def test_saturated_colour_has_no_rim(colour):
    flat = np.full((24, 24, 3), colour, np.uint8)
    assert (pixelenv.upscale(flat, 4, "adfsr") == colour).all()
    dithered = np.abs(flat - np.random.default_rng(0).integers(2, size=(24, 24, 1))).astype(
        np.uint8
    )
    assert np.abs(pixelenv.upscale(dithered, 4, "adfsr") - np.array(colour)).max() <= 5


def test_a_drawn_edge_has_no_halo():
    image = np.full((24, 24, 3), 200, np.uint8)
    image[8:16, 8:16] = 60
    large = pixelenv.upscale(image, 4, "adfsr")
    assert (large.min(), large.max()) == (60, 200)
    assert (large[:28] == 200).all()
    assert (large[36:60, 36:60] == 60).all()


def test_a_canvas_does_not_spoil_the_photo_on_it(photo):
    truth = photo[:80, :80]
    noisy = degraded("noise:15", truth, 1)
    canvas = np.pad(noisy, ((80, 80), (80, 80), (0, 0)), constant_values=255)
    alone, framed = (pixelenv.upscale(image, 1, "adfsr-robust") for image in (noisy, canvas))
    assert (
        psnr(truth[4:-4, 4:-4], framed[84:-84, 84:-84])
        > psnr(truth[4:-4, 4:-4], alone[4:-4, 4:-4]) - 0.4
    )
    assert (framed[:70] == 255).all()


def test_a_dark_16_bit_image_keeps_its_levels(photo):
    dark = (photo[:40, :40] * (200 / photo[:40, :40].max())).astype(np.uint16)
    large = pixelenv.upscale(dark, 2, "fast")
    assert large.mean() == pytest.approx(dark.mean(), abs=1)
    assert large.max() < 215


def test_a_16_bit_gradient_has_no_bands():
    ramp = np.linspace(20_000, 22_000, 100).astype(np.uint16)[None].repeat(20, 0)
    assert len(np.unique(pixelenv.upscale(ramp, 2, "fast")[20])) > 150


@given(st.integers(0, 10**6), st.sampled_from([None, 16, 40]))
def test_pasted_patches_come_out_where_they_were(photo, seed, tile):
    rng, image = np.random.default_rng(seed), np.full((60, 90, 3), 255, np.uint8)
    for top, left, height, width in rng.integers(1, (55, 85, 40, 60), (rng.integers(1, 3), 4)):
        place = np.s_[top : top + height, left : left + width]
        image[place] = photo[:60, :90][place] if rng.integers(2) else 90
    back = shrink(pixelenv.upscale(image, 2, "espcn", tile=tile), 2)
    assert np.abs(back - image.astype(float)).max() < 70  # ringing; a shift would pass 100


def test_a_users_action_may_change_flat_grey():
    pixelenv.register_action(
        "redden", lambda image: image * torch.tensor([2.0, 1, 1])[:, None, None]
    )
    assert (
        pixelenv.upscale(np.full((12, 12, 3), 50, np.uint8), 2, "redden") == (100, 50, 50)
    ).all()


def test_a_network_runs_only_on_the_tiles_that_picked_it(photo):
    class WhereBright:
        actions = ("keep", "espcn", "vdsr")

        def act(self, observation):
            return (observation.input[:, 0] > 0.9).long()

    image = photo[:64, :128] // 2
    image[10:20, 10:20] = 255
    assert work_of(WhereBright(), image, tile=64)["espcn"] == 64 * (64 + 8)
    assert "vdsr" not in work_of(WhereBright(), image, tile=64)


@pytest.mark.parametrize("policy", ["photo", "fast"])
@pytest.mark.parametrize(
    ("spec", "scale"), [("jpeg:50", 2), ("noise:15", 2), ("clean", 2), ("resize:cubic", 4)]
)
def test_shipped_policies_beat_bicubic(photo, policy, spec, scale):
    small = degraded(spec, photo, scale)
    ours, bicubic = (psnr(photo, pixelenv.upscale(small, scale, p)) for p in (policy, "bicubic"))
    assert ours > bicubic + 0.3


@pytest.mark.parametrize("policy", ["edsr-lite-alias", "adfsr-wild"])
def test_stripes_too_fine_for_the_input_are_not_sharpened_into_moire(policy):
    y, x = np.indices((96, 96))
    wave = 128 + 60 * np.sin((x + 0.3 * y) * 2 * np.pi / 3.2)
    truth = wave.astype(np.uint8)[..., None].repeat(3, 2)
    small = cv2.resize(truth, (48, 48), interpolation=cv2.INTER_CUBIC)
    ours, plain = (psnr(truth, pixelenv.upscale(small, 2, p)) for p in (policy, "bicubic"))
    unmended = Upscaler(pixelenv.load_policy(policy, 2), torch.device("cpu"), careful=False)
    assert psnr(truth, unmended(small)) < plain - 0.2 < ours


def test_no_effort_is_spent_on_such_stripes(photo):
    y, x = np.indices((56, 56))
    small = shrink(photo[:112, :224], 2)
    small[:, :56] = (128 + 90 * np.sin((x + 0.3 * y) * 2 * np.pi / 2.6))[..., None]
    light, some = (pixelenv.upscale(small, 2, "adfsr", effort=e) for e in (0, 0.25))
    changed = (light != some).any((0, 2))
    assert not changed[:96].any() and changed[112:].any()


def test_neither_noise_nor_a_lone_edge_is_taken_for_stripes():
    noise = np.random.default_rng(0).normal(0.5, 0.1, (64, 64)).astype(np.float32)
    line = np.eye(64, dtype=np.float32)
    assert stripes(noise).mean() < 0.02 and not stripes(line).any()


def test_photo_treats_two_halves_apart_for_about_one_pass(photo):
    image = degraded("noise:15/clean", photo, 2)
    work = work_of("photo", image)
    work.pop("bicubic", None)
    assert {"adfsr-robust"} < set(work)
    assert sum(work.values()) < 1.5 * image[..., 0].size


@pytest.mark.parametrize("policy", ["photo", "fast"])
def test_restoring_keeps_clean_input_and_cleans_noise(photo, policy):
    page = Image.new("RGB", (160, 64), "white")
    ImageDraw.Draw(page).text(
        (2, 2),
        "Sphinx of black quartz,\njudge my vow: 0123456789\n" * 2,
        "black",
        ImageFont.load_default(12),
    )
    for clean in (photo[:96, :96], np.asarray(page)):
        assert np.abs(pixelenv.upscale(clean, 1, policy) - clean.astype(float)).mean() < 0.5
    noisy = degraded("noise:15", photo, 1)
    assert psnr(photo, pixelenv.upscale(noisy, 1, policy)) > psnr(photo, noisy) + 5


def test_the_default_spends_little_and_full_effort_gives_the_best_picture(photo):
    small = shrink(photo, 2)
    results = [pixelenv.upscale(small, 2, effort=effort) for effort in (0, None, 1)]
    assert psnr(photo, results[0]) <= psnr(photo, results[1]) < psnr(photo, results[2]) - 0.1
    assert np.array_equal(results[0], pixelenv.upscale(small, 2, "fast", tile=0))


def test_effort_runs_from_the_light_network_to_the_heavy(photo):
    small = shrink(photo, 2)
    light, heavy = (pixelenv.upscale(small, 2, name) for name in ("edsr-lite", "adfsr"))
    assert np.array_equal(pixelenv.upscale(small, 2, "adfsr", effort=0), light)
    half = pixelenv.upscale(small, 2, "adfsr", effort=0.5)
    assert psnr(heavy, half) > psnr(heavy, light) + 1
    assert work_of("adfsr", small, effort=0.25)["adfsr"] < 0.5 * small[..., 0].size
    assert np.array_equal(pixelenv.upscale(small, 2, "adfsr", effort=0.7), heavy)


@pytest.mark.parametrize("policy", ["photo", "adfsr"])
def test_effort_goes_to_the_detail_and_not_to_what_is_out_of_focus(photo, policy):
    truth = np.hstack([cv2.GaussianBlur(photo, (0, 0), 6), photo])
    light, some = (pixelenv.upscale(shrink(truth, 2), 2, policy, effort=e) for e in (0, 0.25))
    changed = (light != some).any(2)
    assert changed[:, :224].mean() < 0.01 < 0.15 < changed[:, 256:].mean()


@given(st.integers(1, 130), st.integers(1, 130), st.integers(1, 4), st.floats(0, 1))
def test_routed_cells_are_blended_in_at_their_own_place(height, width, scale, share):
    image = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
    light = enlarge(image, scale, "nearest")

    def blended(share):
        cells = worthiest(per_cell(image[:, :1], image), share)
        return refine(light, image, scale, cells, lambda x: enlarge(x, scale, "nearest") + 1)

    weights = blended(share) - light
    assert torch.allclose(weights, weights[:, :1], atol=1e-5)  # a misplaced cell would show noise
    assert -1e-5 < weights.min() <= weights.max() < 1
    assert (blended(1) - light).min() > 0.85


def test_a_routed_cell_sees_nothing_of_the_others():
    image = torch.linspace(0, 1, 140).expand(1, 3, 28, 140)

    def left_end(*cells):
        def pooling(x):
            return x.mean((2, 3), keepdim=True).expand_as(x)

        return refine(image, image, 1, torch.tensor([cells]).bool(), pooling)[..., :56]

    assert torch.equal(left_end(1, 0, 0, 0, 0), left_end(1, 0, 0, 1, 1))
    assert not torch.equal(left_end(1, 0, 0, 0, 0), image[..., :56])


def test_a_tile_that_does_not_fit_in_memory_is_done_as_smaller_ones(photo):
    def dim(image, most):
        if image[0, 0].numel() > most:
            raise torch.OutOfMemoryError
        return image / 2

    for name, most in (("roomy", 10**9), ("tight", 60 * 60), ("full", 0)):
        pixelenv.register_action(name, partial(dim, most=most), reads="base")
    assert np.array_equal(pixelenv.upscale(photo, 1, "tight"), pixelenv.upscale(photo, 1, "roomy"))
    with pytest.raises(pixelenv.PixelenvError, match="out of memory"):
        pixelenv.upscale(photo, 1, "full")
