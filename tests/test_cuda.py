"""What a GPU computes, against the CPU."""

import multiprocessing
import socket

import gymnasium
import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio as psnr

import pixelenv
from pixelenv.agents.a3c import trainer
from pixelenv.images.resize import shrink

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("policy", ["espcn", "vdsr", "drfan", "adfsr", "fast", "photo", "seven"])
def test_upscaling_gives_the_picture_that_a_cpu_does(photo, policy):
    small = shrink(photo, 4)
    on_cpu, exact = (
        pixelenv.upscale(small, 4, policy, device=device, precision="float32")
        for device in ("cpu", "cuda")
    )
    assert np.abs(on_cpu - exact.astype(float)).mean() < 0.01
    fast = pixelenv.upscale(small, 4, policy, device="cuda")
    assert psnr(photo, fast) == pytest.approx(psnr(photo, on_cpu), abs=0.03)


def test_the_env_pays_the_same_rewards():
    def rewards(device):
        env = gymnasium.make(pixelenv.ENV_ID, actions=["plus-one", "sharpen"], device=device)
        env.reset(seed=0)
        env.action_space.seed(0)
        return [env.step(env.action_space.sample())[1] for _ in range(5)]

    assert rewards("cuda") == pytest.approx(rewards("cpu"), rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("a3c", {}), ("a3c", {"finetune": True, "vgg_weight": 0, "pixel_weight": 1}), ("ppo", {})],
)
def test_a_run_moves_from_a_gpu_to_a_cpu(quick, kind, settings):
    run = pixelenv.train(kind, **quick | {"device": "cuda"}, **settings, updates=4, out="run")
    assert pixelenv.train(kind, resume=run.path, updates=6, device="cpu").summary["updates"] == 6


def test_a_backbone_learns(photos):
    settings = {"name": "edsr-lite", "scale": 2, "crop": 16, "reuse": 4, "synthetic": 0}
    run = pixelenv.train("backbone", **settings, data=photos, updates=200, device="cuda")
    scores = run.summary["validation_psnr"]
    assert scores["backbone"] > scores["bicubic"]


def test_a_tile_that_does_not_fit_is_done_as_smaller_ones(photo):
    large = np.tile(photo, (4, 4, 1))
    whole = pixelenv.upscale(large, 2, "vdsr", tile=0, device="cuda")
    torch.cuda.empty_cache()
    # Less than the two maps of 64 features that one layer needs for the whole image.
    allowed = torch.cuda.memory_reserved() + 400e6
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        assert psnr(whole, pixelenv.upscale(large, 2, "vdsr", tile=0, device="cuda")) > 45
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_choosing_the_device_leaves_a_process_free_to_fork(python):
    script = (
        "import gymnasium as gym, pixelenv;"
        "envs = gym.make_vec(pixelenv.ENV_ID, 2, 'async', {'context': 'fork'}, device='cuda');"
        "envs.reset(seed=0); print(len(envs.step(envs.action_space.sample())[1])); envs.close()"
    )
    assert python("-c", script).strip() == "2"


def test_one_rank_trains_over_nccl(quick, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "RANK": "0", "WORLD_SIZE": "1"}
    for name, value in (group | {"NCCL_SOCKET_IFNAME": "lo"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(trainer, "train_asynchronously", trainer.train_distributed)
    summary = pixelenv.train("a3c", **quick | {"device": "cuda"}, updates=3).summary
    assert (summary["ranks"], summary["updates"]) == (1, 3)
