import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy

import pixelenv
from pixelenv.agents.sb3 import FlatActions, PixelA2C, PixelPolicy, PixelPPO, PixelVecEnv


@pytest.fixture
def options(photos):
    return {
        "data": photos,
        "size": (8, 12),
        "actions": ["keep", "plus-one", "espcn"],
        "device": "cpu",
    }


@pytest.mark.filterwarnings("ignore:.*(image|resolution)")  # its advice is for its own CnnPolicy
def test_one_action_lands_on_its_pixel(options):
    single = FlatActions(gymnasium.make(pixelenv.ENV_ID, **options))
    check_env(single)
    actions = np.zeros((2, 96), int)
    actions[1, 1 * 12 + 2] = 1
    envs = PixelVecEnv(2, **options)
    moved = envs.reset()[:, 0] != envs.step(actions)[0][:, 0]
    assert np.argwhere(moved).tolist() == [[1, 1, 2]]
    assert np.argwhere(single.reset()[0][0] != single.step(actions[1])[0][0]).tolist() == [[1, 2]]


def test_resets_in_the_same_step(options):
    envs = PixelVecEnv(2, **options)
    envs.reset()
    for step in range(1, 11):
        observations, _, dones, infos = envs.step(np.ones((2, 96), int))
        assert dones.all() == (step % 5 == 0)
    assert (observations[0, 9, 0, 0], infos[0]["terminal_observation"][9, 0, 0]) == (1, 0)


def test_each_pixel_has_its_own_return(options):
    model = PixelPPO(PixelPolicy, PixelVecEnv(4, **options), gamma=0.5, seed=0).learn(20)
    buffer = model.rollout_buffer
    expected = sum(0.5**step * buffer.rewards[step] for step in range(5))
    assert expected.shape == (4 * 96,)
    assert len(np.unique(expected)) > 300
    assert np.allclose(buffer.returns[0], expected, atol=1e-6)


@pytest.mark.parametrize("algorithm", [PixelPPO, PixelA2C])
def test_works_with_sb3s_own_tools(options, algorithm, photo):
    envs, held_out = (PixelVecEnv(4, relative=True, **options) for _ in range(2))
    model = algorithm(PixelPolicy, envs, seed=0)
    before = model.policy.network.head.detach().clone()
    callback = EvalCallback(
        held_out, eval_freq=10, n_eval_episodes=4, best_model_save_path=".", verbose=0
    )
    model.learn(80, callback).save("last")
    loaded = algorithm.load("last", envs)
    assert not torch.equal(loaded.policy.network.head, before)
    assert np.isfinite(callback.best_mean_reward)
    scores = []
    for each in (model, loaded):
        held_out.seed(1)
        scores.append(evaluate_policy(each, held_out, 4))
    assert scores[0] == scores[1]
    assert pixelenv.upscale(photo[:9, :30], 4, loaded.learn(20).as_policy()).shape == (36, 120, 3)


def test_the_policy_also_runs_under_plain_ppo(options):
    model = PPO(
        PixelPolicy,
        FlatActions(gymnasium.make(pixelenv.ENV_ID, **options)),
        n_steps=10,
        batch_size=5,
    )
    assert model.learn(10).rollout_buffer.advantages.shape == (10, 1)
