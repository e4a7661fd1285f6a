from pathlib import Path

import pytest
from PIL import Image

from pixelenv import PixelenvError
from pixelenv.images.pairing import find_partners, find_truths


def paired(truths, inputs, folders=("HR", "LR")):
    for folder, names, side in zip(folders, (truths, inputs), (16, 4), strict=True):
        for path in (Path(folder, name) for name in names.split()):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (side * (1 + ("x2" in path.name.lower())), side)).save(path)
    found = find_partners(find_truths(*folders, 4), folders[1], 4)
    return " ".join(path.relative_to(folders[1]).as_posix() for path in found)


@pytest.mark.parametrize(
    ("truths", "inputs"),
    [
        ("Cam_001_HR.png Cam_002_HR.png", "Cam_001_LR4.png Cam_002_LR4.png"),
        ("leaf1.png leaf14.png", "leaf1_bicLRx4.png leaf14_bicLRx4.png"),
        ("0801.png", "X4/0801x4m.png"),
        ("img_001_SRF_4_HR.png", "img_001_SRF_4_LR.png"),
        ("baby_GT.bmp", "Baby_LRBI_x4.jpg"),
        ("hr_1.png", "lr_1.png"),
        ("box4.png tide_low.png", "box4x4.png tide_low_x4.png"),
        ("cats/1.png dogs/1.png", "cats/1.png dogs/1.png"),
        ("000/1.png 001/1.png", "X4/000/1.png X4/001/1.png"),
        ("1/a.png 2/a.png", "1/a.png 2/a.png"),
        ("set_HR/1.png", "set_LR_bicubic/X4/1x4.png"),
        ("a.jpg a.png", "a.jpg a.png"),
        ("cats/1.png dogs/2.png", "1.png 2.png"),
    ],
)
def test_pairs_as_public_sets_name_them(truths, inputs):
    assert paired(truths, inputs) == inputs


def test_inputs_of_other_scales_are_passed_over():
    assert paired("1.png", "X2/1x2.png X4/1x4.png") == "X4/1x4.png"


@pytest.mark.parametrize("folders", [("set", "set"), ("set", "set/small")])
def test_inputs_may_lie_among_the_truths(folders):
    assert paired("a_HR.png b_HR.png", "a_LR4.png b_LR4.png", folders) == "a_LR4.png b_LR4.png"


@pytest.mark.parametrize(
    ("truths", "inputs", "message"),
    [
        ("cats/1.png dogs/1.png", "cats/1.png", "dogs.1.png has no input"),
        ("cats_hr/1.png", "dogs_lr/1.png", "has no input"),
        ("cats/1.png dogs/1.png", "1.png", "the input of both"),
        ("a.png a.jpg", "a.png", "the input of both"),
        ("a.png", "a_lr.png ax4.png", "could be the input"),
        ("ax2.png", "ax2_lr/b.png", "has no input"),
    ],
)
def test_a_doubtful_pair_gets_a_message(truths, inputs, message):
    with pytest.raises(PixelenvError, match=message):
        paired(truths, inputs)
