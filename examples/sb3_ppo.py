"""Stable-Baselines3's PPO, with its own callbacks and files."""

from stable_baselines3.common.callbacks import EvalCallback

import pixelenv
from pixelenv.agents.sb3 import PixelPolicy, PixelPPO, PixelVecEnv

options = {
    "size": 32,
    "actions": ["keep", "sharpen", "espcn"],
    "degradation": "clean",
    "relative": True,
}
model = PixelPPO(PixelPolicy, PixelVecEnv(8, **options), seed=0)
model.learn(2000, EvalCallback(PixelVecEnv(8, **options), eval_freq=100, n_eval_episodes=8))
model.save("ppo.zip")

policy = PixelPPO.load("ppo.zip").as_policy()
ours, bicubic = pixelenv.benchmark("embedded", [policy, "bicubic"])[:2]
print(f"gain over bicubic: {ours['psnr'] - bicubic['psnr']:.2f} dB")
