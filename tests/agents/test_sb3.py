import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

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


def test_a_bare_env_with_its_own_steps_needs_no_wrapper(options, photo):
    model = PixelPPO(PixelPolicy, gymnasium.make(pixelenv.ENV_ID, steps=3, **options), batch_size=3)
    assert model.learn(6).rollout_buffer.rewards.shape == (3, 96)
    assert model.as_policy().task.steps == 3


def test_wrappers_that_change_observations_are_refused_by_name(options):
    def single():
        return gymnasium.make(pixelenv.ENV_ID, **options)

    halved = gymnasium.wrappers.TransformObservation(single(), lambda x: x / 2, None)
    for name, env in (
        ("VecNormalize", VecNormalize(PixelVecEnv(4, **options))),
        ("VecFrameStack", VecFrameStack(PixelVecEnv(4, **options), 2, "first")),
        ("NormalizeObservation", gymnasium.wrappers.NormalizeObservation(single())),
        ("TransformObservation", halved),
    ):
        with pytest.raises(pixelenv.PixelenvError, match=f"{name}.* changes the observations"):
            PixelPPO(PixelPolicy, env, batch_size=5).learn(5)
    harmless = VecNormalize(PixelVecEnv(4, **options), norm_obs=False)
    assert PixelPPO(PixelPolicy, harmless).learn(20).num_timesteps == 20


def test_a_policy_keeps_a_trained_action_that_has_a_shipped_ones_name(options, photos, photo):
    small = {"data": photos, "crop": 8, "updates": 1, "validation_crops": 1}
    run = pixelenv.train("backbone", name="espcn", out="runs/espcn", **small)
    PixelPPO(PixelPolicy, PixelVecEnv(4, **options | {"actions": ["runs/espcn"]})).save("model")
    ours, trained, shipped = (
        pixelenv.upscale(photo[:16, :16], 4, policy)
        for policy in (PixelPPO.load("model").as_policy(), run, "espcn")
    )
    assert np.array_equal(ours, trained)
    assert not np.array_equal(ours, shipped)
