"""Does a detector find more after our upscaling than after bicubic?

    pip install transformers timm
    python detection.py PHOTOS_DIR [DEGRADATION] [POLICY...]

The labels are model-labelled: they are DETR's own confident detections on the true images. So this
measures how far upscaling restores what the detector sees, not whether the detector is right.
"""

import sys

import numpy as np
import torch
from transformers import DetrForObjectDetection

import pixelenv
from pixelenv.images.degrade import parse_degradation
from pixelenv.images.reading import read_rgb
from pixelenv.images.resize import crop_to_multiple
from pixelenv.images.sources import find_images

SCALE, CONFIDENT = 4, 0.9
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@torch.no_grad()
def detect(detector, image):
    """A list of (score, class, corners), at the image's own size."""
    out = detector(
        torch.from_numpy((np.float32(image) / 255 - MEAN) / DEVIATION).permute(2, 0, 1)[None]
    )
    scores, classes = out.logits[0].softmax(-1)[:, :-1].max(-1)
    centres, sizes = out.pred_boxes[0].chunk(2, -1)
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).numpy()
    return list(zip(scores.tolist(), classes.tolist(), corners, strict=True))


def overlap(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def average_precision(found, labels, kind, least_overlap):
    unclaimed = [[box for _, each, box in image if each == kind] for image in labels]
    total, hits = sum(map(len, unclaimed)), []
    ranked = [
        (score, i, box)
        for i, image in enumerate(found)
        for score, each, box in image
        if each == kind
    ]
    for _, index, box in sorted(ranked, key=lambda guess: -guess[0]):
        overlaps = [overlap(box, label) for label in unclaimed[index]]
        hits.append(max(overlaps, default=0) >= least_overlap)
        if hits[-1]:
            del unclaimed[index][np.argmax(overlaps)]
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return (np.maximum.accumulate(precision[::-1])[::-1] * hits).sum() / total


def main(folder, degradation="clean", *policies):
    detector = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    truths = [crop_to_multiple(read_rgb(path), SCALE) for path in find_images(folder)]
    rng = np.random.default_rng(0)
    inputs = [parse_degradation(degradation)(truth, SCALE, rng) for truth in truths]
    labels = [
        [each for each in detect(detector, truth) if each[0] >= CONFIDENT] for truth in truths
    ]
    kinds = {kind for image in labels for _, kind, _ in image}
    print(f"{sum(map(len, labels))} model-labelled objects of {len(kinds)} classes")
    for policy in policies or ("bicubic", "fast", "photo"):
        found = [detect(detector, pixelenv.upscale(image, SCALE, policy)) for image in inputs]
        by_overlap = [
            np.mean([average_precision(found, labels, kind, least) for kind in kinds])
            for least in np.linspace(0.5, 0.95, 10)
        ]
        print(f"{policy}: mAP50 {by_overlap[0]:.3f}, mAP50-95 {np.mean(by_overlap):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
