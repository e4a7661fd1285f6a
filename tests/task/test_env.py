import os
import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from pixelenv import ENV_ID, PixelenvError

LIGHT = ["minus-one", "keep", "plus-one", "espcn", "sharpen"]


@pytest.fixture
def options(photos):
    return {"data": photos, "size": (8, 12), "actions": LIGHT}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "extra", [{}, {"reuse": 3, "steps": 2, "channels": 1}, {"scale": 1, "actions": LIGHT[:3]}]
)
def test_passes_gymnasiums_checker(options, extra):
    env = gymnasium.make(ENV_ID, render_mode="rgb_array", **options | extra)
    check_env(env.unwrapped)
    env.reset()
    assert env.render().shape == (8, 24, 3)


def test_the_default_needs_no_arguments():
    env = gymnasium.make(ENV_ID)
    observation, _ = env.reset(seed=0)
    assert observation.shape == (10, 60, 60)
    assert env.action_space.nvec.max() == 7
    assert [env.step(env.action_space.sample())[2] for _ in range(5)] == [False] * 4 + [True]


def test_the_vector_env_equals_single_envs(options):
    batch = gymnasium.make_vec(ENV_ID, 3, **options)
    singles = [gymnasium.make(ENV_ID, **options).unwrapped for _ in range(3)]
    stream = np.random.default_rng(7)  # the batch draws its crops from one stream, in turn
    for single in singles:
        single.np_random = stream
    assert np.allclose(batch.reset(seed=7)[0], [single.reset()[0] for single in singles], atol=1e-6)
    batch.action_space.seed(0)
    for _ in range(5):
        actions = batch.action_space.sample()
        observations, rewards, terminated, _, info = batch.step(actions)
        for index, single in enumerate(singles):
            observation, reward, done, _, one_info = single.step(actions[index])
            assert np.allclose(observations[index], observation, atol=4e-3)  # bfloat16
            assert np.allclose(info["reward_map"][index], one_info["reward_map"], atol=1e-3)
            assert (rewards[index], terminated[index]) == (pytest.approx(reward, abs=1e-4), done)


def test_no_reward_spans_two_images(options):
    truths = []

    def keeping_the_truth(truth, scale, rng):
        truths.append(truth.transpose(2, 0, 1) / 255)
        return truth[::scale, ::scale]

    envs = gymnasium.make_vec(ENV_ID, 2, degradation=keeping_the_truth, **options)
    assert envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    envs = wrappers.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    for step in range(1, 13):
        observations, rewards, terminated, _, info = envs.step(envs.action_space.sample())
        assert terminated.tolist() == [step in (5, 11)] * 2
        if step in (5, 11):
            base, final = (
                np.square(truths[-2:] - observations[:, at : at + 3]).sum(1) for at in (3, 0)
            )
            assert np.allclose(info["episode"]["r"], (base - final).mean((1, 2)), atol=1e-6)
            assert info["episode"]["l"].tolist() == [5, 5]
        if step in (6, 12):
            assert not rewards.any()
            assert np.array_equal(observations[:, :3], observations[:, 3:6])


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_works_under_wrappers(options, mode):
    envs = gymnasium.make_vec(ENV_ID, 2, vectorization_mode=mode, **options)
    envs = wrappers.DictInfoToList(wrappers.NormalizeReward(wrappers.NormalizeObservation(envs)))
    envs.reset(seed=0)
    assert envs.step(envs.action_space.sample())[4][1]["reward_map"].shape == (8, 12)


def test_any_array_in_the_action_space_is_taken(options):
    env = gymnasium.make(ENV_ID, **options).unwrapped
    choice = np.arange(96).reshape(8, 12) % 5
    forms = [choice.astype(kind) for kind in ("uint8", "uint16", "uint64", ">i4")]
    forms += [choice[::-1].copy()[::-1], np.asfortranarray(choice), choice.tolist()]
    results = []
    for form in (choice, torch.tensor(choice), *forms):
        env.reset(seed=0)
        results.append(env.step(form)[0])
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_pickled_env_goes_on_as_its_original_does(options, make):
    env = make(ENV_ID, **options | {"size": np.int64(8)})
    env.reset(seed=0)
    env.step(env.action_space.sample())
    twin, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
    assert np.array_equal(twin.step(action)[0], env.step(action)[0])
    assert np.array_equal(twin.reset()[0], env.reset()[0])


FORKING = """
import multiprocessing, gymnasium, numpy as np, pixelenv, torch
torch.set_num_threads(2)
image = np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype=np.uint8)
pixelenv.upscale(image, 2, "espcn")
envs = gymnasium.make_vec(pixelenv.ENV_ID, 2, "async", {"context": "fork"})
envs.reset_async()
print(envs.reset_wait(timeout=60)[0].shape)
envs.close()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(pixelenv.upscale, (image, 2, "espcn")).get(timeout=60).shape)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forking_after_a_convolution_does_not_hang(python):
    assert python("-c", FORKING).splitlines() == ["(2, 10, 60, 60)", "(600, 600, 3)"]


def test_a_reward_may_be_a_function(options):
    env = gymnasium.make(
        ENV_ID, reward=lambda before, after, truth: (after - before)[:, 0], **options
    )
    env.reset(seed=0)
    assert env.step(np.full((8, 12), 2))[1] == pytest.approx(1 / 255, rel=1e-3)


@pytest.mark.parametrize(
    "action", [np.zeros((12, 8), int), np.full((8, 12), 5), np.full((8, 12), -1), np.zeros((8, 12))]
)
def test_bad_actions_are_refused(options, action):
    env = gymnasium.make(ENV_ID, **options).unwrapped
    env.reset()
    with pytest.raises(PixelenvError, match="actions must be"):
        env.step(action)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"size": 30}, "multiple of the scale"),
        ({"actions": ["espnc"]}, "'espcn'"),
        ({"scale": 1}, "not at x1"),
        ({"scale": 2.5}, "scale should be a valid integer"),
        ({"steps": 65}, "steps should be less than or equal to 64"),
        ({"channels": 2}, "channels should be 1 or 3"),
        ({"actions": ["espcn@1.5"]}, "is no blend"),
        ({"stesp": 3}, "did you mean 'steps'"),
    ],
)
def test_bad_options_are_refused(options, extra, message):
    with pytest.raises(PixelenvError, match=message):
        gymnasium.make(ENV_ID, **options | extra)


def test_resets_in_the_same_step_when_asked(options):
    envs = gymnasium.make_vec(ENV_ID, 2, autoreset_mode=AutoresetMode.SAME_STEP, steps=3, **options)
    envs = wrappers.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    for step in range(1, 7):
        observations, _, terminated, _, info = envs.step(envs.action_space.sample())
        assert terminated.all() == (step % 3 == 0)
    assert (observations[1, 9, 0, 0], info["final_obs"][1][9, 0, 0]) == (1, 0)
    assert info["episode"]["l"].tolist() == [3, 3]


def test_a_list_of_seeds_gives_each_member_its_own(options):
    single = gymnasium.make(ENV_ID, **options)
    batch = gymnasium.make_vec(ENV_ID, 2, **options).reset(seed=[1, 2])[0]
    assert np.allclose(batch, [single.reset(seed=seed)[0] for seed in (1, 2)], atol=1e-6)


@pytest.mark.parametrize(
    ("loose", "exact"),
    [
        ({"degradation": None}, {"degradation": "clean"}),
        ({"degradation": ["noise:9", "jpeg:20"]}, {"degradation": "noise:9,jpeg:20"}),
        ({"scale": 2.0}, {"scale": 2}),
    ],
)
def test_settings_as_people_type_them(options, loose, exact):
    ours, theirs = (gymnasium.make(ENV_ID, **options | each) for each in (loose, exact))
    assert np.array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])


def test_a_wrong_shape_is_named_as_the_single_env_has_it(options):
    env = gymnasium.make(ENV_ID, **options).unwrapped
    env.reset()
    with pytest.raises(PixelenvError, match=r"shape \(8, 12\), not int64 of shape \(12, 8\)"):
        env.step(np.zeros((12, 8), np.int64))


def test_grey_unclipped_noise_reaches_the_agents(options):
    settings = {"scale": 1, "channels": 1, "clip": False, "degradation": "float-noise:200"}
    env = gymnasium.make(ENV_ID, **options | {"actions": ["keep"]}, **settings)
    observation, _ = env.reset(seed=0)
    assert observation.shape == (4, 8, 12)
    assert observation.min() < 0 < 1 < observation.max()
    assert observation in env.observation_space
