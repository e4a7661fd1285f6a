import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

import pixelenv
from pixelenv.actions.builtin import SEVEN
from pixelenv.task.choice import argmax, choose
from pixelenv.task.episode import Episode
from pixelenv.task.observation import PackedObservation
from pixelenv.task.policy import Player
from pixelenv.task.scene import Scene
from pixelenv.task.task import make_task

EVERYWHERE = torch.zeros(1, 2, 2).long()


def flat(level, side=2):
    return torch.full((1, 3, side, side), level / 255)


def episode_on(image, truth, actions, scale=1, **settings):
    return Episode(Scene(make_task(actions, scale=scale, **settings), image, truth))


def random_episode(seed, actions, scale=2, channels=3, **settings):
    generator = torch.Generator().manual_seed(seed)
    images = (torch.rand(2, channels, 4 * s, 5 * s, generator=generator) for s in (1, scale))
    return episode_on(*images, actions, scale, channels=channels, **settings), generator


def test_a_hand_worked_reward():
    reward = episode_on(flat(100), flat(103), SEVEN[:3]).step(torch.tensor([[[0, 1], [2, 2]]]))
    # Three channels, each 3 levels off before, and then 4, 3, 2 and 2.
    expected = 3 * torch.tensor([[[9.0 - 16, 0], [9 - 4, 9 - 4]]]) / 255**2
    assert torch.allclose(reward, expected, atol=1e-8)


def test_a_hand_worked_relative_luma_reward():
    episode = episode_on(flat(100), flat(110), ["plus-one"], reward="luma", relative=True)
    reward = episode.step(EVERYWHERE)
    assert reward[0, 0, 0].item() == pytest.approx((100 - 81) / (100 + 1e-4 * 255**2), rel=1e-3)


@given(
    st.integers(0, 10**6),
    st.sampled_from([2, 3, 4]),
    st.booleans(),
    st.integers(1, 9),
    st.sampled_from([1, 3]),
)
@torch.no_grad()
def test_rewards_sum_to_the_fall_in_error_in_any_task(seed, scale, by_input_pixel, steps, channels):
    actions = ["minus-one", "espcn@0.3", "espcn", "sharpen", "keep"]
    episode, generator = random_episode(seed, actions, scale, channels, steps=steps)
    scene = episode.scene
    shape = (scene.input if by_input_pixel else scene.truth)[:, 0].shape
    total = sum(episode.step(torch.randint(5, shape, generator=generator)) for _ in range(steps))
    before, after = (
        (scene.truth - image).square().sum(1) for image in (scene.start, episode.current)
    )
    assert episode.done
    assert torch.allclose(total, before - after, atol=1e-5)
    assert 0 <= episode.current.min() <= episode.current.max() <= 1


@given(st.integers(0, 10**6))
@torch.no_grad()
def test_each_pixel_takes_its_own_actions_value(seed):
    episode, generator = random_episode(seed, [*SEVEN, "vdsr@0.5"])
    choice = torch.randint(8, (2, 8, 10), generator=generator)
    values = torch.stack([episode.outcome(action) for action in episode.task.actions])
    episode.step(choice)
    expected = values.gather(0, choice[None, :, None].expand(1, -1, 3, -1, -1))[0]
    assert torch.equal(episode.current, expected.clamp(0, 1))


def test_a_blend_moves_its_share_of_what_is_left_and_runs_its_action_once():
    calls = []
    pixelenv.register_action("target", lambda base: calls.append(1) or base * 0 + 180 / 255)
    episode, levels = episode_on(flat(100), None, ["target@0.5", "target@0.25"]), []
    for _ in range(2):
        episode.advance(torch.tensor([[[0, 1], [0, 1]]]))
        levels += (episode.current[0, 0, 0] * 255).tolist()
    assert levels == pytest.approx([140, 120, 160, 135])
    assert calls == [1]


def test_an_action_gets_each_image_that_it_names():
    def back_project(current, input, base, scale):
        return current + (base - current) / 2 + input.mean() * scale

    episode = episode_on(flat(10), None, ["plus-one", back_project], scale=2)
    for action in (0, 0, 1):
        episode.advance(EVERYWHERE + action)
    assert torch.allclose(episode.current, flat(12 - 1 + 20, side=4), atol=1e-6)


@pytest.mark.parametrize(("clip", "level"), [(True, 255), (False, 257)])
def test_clipping_can_be_turned_off(clip, level):
    episode = episode_on(flat(254), None, ["plus-one"], clip=clip)
    for _ in range(3):
        episode.advance(EVERYWHERE)
    assert torch.allclose(episode.observe().current, flat(level))


def test_only_picked_actions_run_and_those_of_the_base_once():
    calls = []
    for name, reads in (("fixed", "base"), ("live", "current"), ("unpicked", "base")):
        pixelenv.register_action(
            name, lambda image, name=name: calls.append(name) or image, reads=reads
        )
    episode = episode_on(flat(9), None, ["fixed", "live", "unpicked"])
    for _ in range(5):
        episode.advance(torch.tensor([[[0, 1], [1, 0]]]))
    assert sorted(calls) == ["fixed"] + ["live"] * 5


def test_networks_read_the_base_unclipped_and_agents_see_it_clipped():
    seen = []
    pixelenv.register_action("spy", lambda image: seen.append(image.max()) or image, reads="base")
    episode = episode_on(torch.tensor([0.0, 0, 1, 1]).expand(1, 3, 4, 4), None, ["spy"], scale=2)
    episode.advance(torch.zeros(1, 8, 8).long())
    assert seen[0] > 1.05
    assert episode.observe().tensor().max() == 1


@pytest.mark.parametrize(("steps", "channels"), [(5, 3), (64, 1)])
def test_an_observation_survives_its_tensor(steps, channels):
    episode, _ = random_episode(0, ["plus-one"], steps=steps, channels=channels)
    for _ in range(3):
        episode.advance(torch.zeros(2, 8, 10).long())
    original = episode.observe()
    unpacked = PackedObservation(original.tensor(), episode.task)
    assert unpacked.step.tolist() == [3, 3]
    for part in ("current", "base", "input"):
        assert torch.equal(getattr(unpacked, part), getattr(original, part))


def test_those_who_pick_a_network_split_its_price_once():
    pixelenv.register_action("costly", lambda image: image, reads="base", cost=10)
    episode = episode_on(flat(9), flat(9), ["keep", "costly"], price=0.01)
    choice = torch.tensor([[[0, 0], [0, 1]]])
    assert episode.step(choice).flatten().tolist() == pytest.approx([0, 0, 0, -0.4])
    assert episode.step(choice).abs().max() == 0


def test_a_network_that_few_want_gives_way_to_their_next_choice():
    scores = torch.tensor([1.0, 0, -1, -1]).view(1, 4, 1, 1).repeat(1, 1, 10, 10)
    scores[0, :, 0, 0] = torch.tensor([0, 1, 2, -1])
    scores[0, 3, 5:] = 2
    episode = episode_on(flat(9, 5), None, ["keep", "plus-one", "vdsr", "espcn"], scale=2)
    player = Player("fixed", episode.task)
    player.decide = lambda episode: scores
    assert torch.bincount(choose(player.decide(episode), episode).flatten()).tolist() == [
        49,
        1,
        0,
        50,
    ]


@pytest.mark.parametrize(("lead", "counts"), [(0.3, [0, 0, 100]), (0.4, [0, 30, 70])])
def test_a_network_that_is_hardly_preferred_gives_way_to_one_that_runs_anyway(lead, counts):
    # Three tenths prefer vdsr by `lead`, which is worth 0.09 or 0.12. srcnn is a close second.
    scores = torch.tensor([-9.0, -1, 0, -0.01]).view(1, 4, 1, 1).repeat(1, 1, 10, 10)
    scores[0, 1, :3], scores[0, 3, :3] = lead, lead - 0.01
    episode = episode_on(flat(9, 5), None, ["keep", "vdsr", "espcn", "srcnn"], scale=2)
    assert torch.bincount(choose(scores, episode, least_margin=0.1).flatten()).tolist() == counts


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_argmax_is_torchs(seed, actions):
    scores = torch.randn(2, actions, 3, 4, generator=torch.Generator().manual_seed(seed))
    assert torch.equal(argmax(scores).long(), scores.argmax(1))


def test_the_ssim_reward_is_the_rise_in_scikit_images_map(photo):
    truth = photo[:40, :48, 1:2]
    noisy = (truth + np.random.default_rng(0).normal(0, 12, truth.shape)).clip(0, 255).astype("u1")
    task = make_task(["gaussian"], scale=1, channels=1, reward="ssim")
    episode = Episode(Scene.from_pairs(task, [(noisy, truth)], torch.device("cpu")))
    paid = sum(episode.step(torch.zeros(1, 40, 48, dtype=torch.uint8)) for _ in range(2))
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "full": True}
    before, after = (
        structural_similarity(image, truth[..., 0] / 255, **wang)[1]
        for image in (noisy[..., 0] / 255, episode.current[0, 0].double().numpy())
    )
    assert np.allclose(paid[0, 5:-5, 5:-5], (after - before)[5:-5, 5:-5], atol=2e-3)


@pytest.mark.parametrize(("lead", "chosen"), [(0.09, 0), (0.11, 1)])
def test_a_network_of_an_earlier_step_counts_as_running(lead, chosen):
    episode = episode_on(flat(9, 5), None, ["espcn", "srcnn"], scale=2)
    scores = torch.tensor([0, lead]).view(1, 2, 1, 1).repeat(1, 1, 10, 10)
    assert choose(scores, episode, least_margin=0.1).unique().tolist() == [1]
    episode.advance(torch.zeros(1, 10, 10).long())
    assert choose(scores, episode, least_margin=0.1).unique().tolist() == [chosen]
