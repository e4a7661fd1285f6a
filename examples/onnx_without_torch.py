"""Runs a file from `pixelenv export`, with only numpy, Pillow and ONNX Runtime.

python onnx_without_torch.py MODEL.onnx INPUT OUTPUT
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model, source, target = sys.argv[1:]
image = np.asarray(ImageOps.exif_transpose(Image.open(source)).convert("RGB"), np.float32) / 255
[[large]] = onnxruntime.InferenceSession(model).run(None, {"image": image.transpose(2, 0, 1)[None]})
Image.fromarray((large.transpose(1, 2, 0) * 255).round().astype(np.uint8)).save(target)
