"""Fine-tunes a network on your images: python finetune.py TRAINING_DIR TEST_DIR [MINUTES]"""

import sys

import pixelenv

training, test, *minutes = sys.argv[1:]
run = pixelenv.train(
    "backbone",
    name="edsr-lite",
    init="edsr-lite",
    data=training,
    scale=4,
    crop=16,
    minutes=float(*minutes or [5]),
)
for row in pixelenv.benchmark(test, ["edsr-lite", run]):
    print(f"{row['policy']}: {row['psnr']:.2f} dB")
