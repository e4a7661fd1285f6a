import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelenv import PixelenvError
from pixelenv.images import library as module
from pixelenv.images.crops import Crops
from pixelenv.images.degrade import parse_degradation
from pixelenv.images.library import Library
from pixelenv.images.reading import read_rgb
from pixelenv.images.sources import find_images


def test_decodes_once_what_fits_and_streams_the_rest(photos, monkeypatch):
    paths, decoded = find_images(photos), []
    monkeypatch.setattr(module, "read_rgb", lambda path: decoded.append(path) or read_rgb(path))
    monkeypatch.setattr(module, "RECENT_BYTES", 0)
    monkeypatch.setattr(module, "FEWEST_RECENT", 1)
    library = Library(paths, cache_bytes=2 * 64 * 80 * 3)
    for index in [*range(6)] * 2:
        assert np.array_equal(library[index], read_rgb(paths[index]))
    assert decoded == paths + paths[2:]


def test_small_and_broken_images_are_left_out_with_a_count(photos, tmp_path, caplog, photo):
    folder = shutil.copytree(photos, tmp_path / "mixed")
    Image.new("RGB", (20, 90)).save(folder / "narrow.png")
    Image.fromarray(photo).convert("L").save(folder / "grey.png")
    (folder / "0.png").write_bytes((folder / "0.png").read_bytes()[:2000])
    library, rng = Library(find_images(folder), (32, 32)), np.random.default_rng(0)
    assert {library.draw(rng)[0] for _ in range(100)} == set(range(1, 7))
    assert "left out 1 of 8 images, smaller than the 32x32 crop" in caplog.text
    assert caplog.text.count("0.png") == 1


def test_no_usable_image_is_an_error(photos, tmp_path):
    with pytest.raises(PixelenvError, match="holds no images"):
        find_images(tmp_path)
    with pytest.raises(PixelenvError, match="6 are smaller"):
        Library(find_images(photos), (500, 500))


def test_paired_crops_stay_aligned_through_every_flip(photo, tmp_path):
    small = photo[:40, :50]
    Image.fromarray(small).save(tmp_path / "input.png")
    Image.fromarray(small.repeat(3, 0).repeat(3, 1)).save(tmp_path / "truth.png")
    truths, inputs = (Library([tmp_path / name]) for name in ("truth.png", "input.png"))
    crops, rng = (
        Crops(truths, 3, (24, 24), parse_degradation("clean"), inputs),
        np.random.default_rng(0),
    )
    for _ in range(40):
        image, truth = crops.draw(rng)
        assert np.array_equal(image.repeat(3, 0).repeat(3, 1), truth)


def test_photos_past_the_cache_serve_many_draws_and_all_get_their_turn(monkeypatch):
    paths = [Path(f"{index}.png") for index in range(40)]
    for index, path in enumerate(paths):
        Image.new("RGB", (10, 10), (index, 0, 0)).save(path)
    decoded = []
    monkeypatch.setattr(module, "RECENT_BYTES", 3000)
    monkeypatch.setattr(module, "read_rgb", lambda path: decoded.append(path) or read_rgb(path))
    photos, rng = Library(paths, cache_bytes=600), np.random.default_rng(0)
    photos.allowance = 10  # a tenth of a photo
    drawn = [photos.draw(rng) for _ in range(4000)]
    assert all(image[0, 0, 0] == index for index, image in drawn)
    assert {index for index, _ in drawn} == set(range(40))
    assert len(decoded) <= 400 + 2 + 8  # the cache, and the first of the latest
