import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pixelenv
from pixelenv.task.builtin import SEVEN
from pixelenv.task.episode import Episode, PackedObservation, Scene
from pixelenv.task.lookup import find_actions
from pixelenv.task.policy import Player, choose, highest
from pixelenv.task.reward import Payoff


def flat(level, side=2):
    return torch.full((1, 3, side, side), level / 255)


def random_scene(seed, scale=2):
    generator = torch.Generator().manual_seed(seed)
    image, truth = (torch.rand(2, 3, 4 * s, 5 * s, generator=generator) for s in (1, scale))
    return Scene(image, scale, truth), generator


def test_a_hand_worked_reward():
    episode = Episode(Scene(flat(100), 1, flat(103)), find_actions(SEVEN[:3], 1))
    reward = Payoff().step(episode, torch.tensor([[[0, 1], [2, 2]]]))
    # Three channels, each 3 levels off before, and then 4, 3, 2 and 2.
    expected = 3 * torch.tensor([[[9.0 - 16, 0], [9 - 4, 9 - 4]]]) / 255**2
    assert torch.allclose(reward, expected, atol=1e-8)


def test_a_hand_worked_relative_luma_reward():
    episode = Episode(Scene(flat(100), 1, flat(110)), find_actions(["plus-one"], 1))
    reward = Payoff("luma", relative=True).step(episode, torch.zeros(1, 2, 2).long())
    assert reward[0, 0, 0].item() == pytest.approx((100 - 81) / (100 + 1e-4 * 255**2), rel=1e-3)


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 4]), st.booleans())
@torch.no_grad()
def test_rewards_sum_to_the_fall_in_error_for_any_actions(seed, scale, by_input_pixel):
    scene, generator = random_scene(seed, scale)
    episode = Episode(
        scene, find_actions(["minus-one", "plus-one", "espcn", "sharpen", "keep"], scale)
    )
    shape = (scene.input if by_input_pixel else scene.truth)[:, 0].shape
    total = sum(
        Payoff().step(episode, torch.randint(5, shape, generator=generator)) for _ in range(5)
    )
    before, after = (
        (scene.truth - image).square().sum(1) for image in (scene.start, episode.current)
    )
    assert episode.done
    assert torch.allclose(total, before - after, atol=1e-5)
    assert 0 <= episode.current.min() <= episode.current.max() <= 1


@given(st.integers(0, 10**6))
@torch.no_grad()
def test_each_pixel_takes_its_own_actions_value(seed):
    scene, generator = random_scene(seed)
    actions = find_actions(SEVEN, 2)
    episode, choice = Episode(scene, actions), torch.randint(7, (2, 8, 10), generator=generator)
    values = torch.stack([episode.outcome(action) for action in actions])
    episode.step(choice)
    expected = values.gather(0, choice[None, :, None].expand(1, -1, 3, -1, -1))[0]
    assert torch.equal(episode.current, expected.clamp(0, 1))


def test_only_picked_actions_run_and_those_of_the_base_once():
    calls = []
    for name, reads in (("fixed", "base"), ("live", "current"), ("unpicked", "base")):
        pixelenv.register_action(
            name, lambda image, name=name: calls.append(name) or image, reads=reads
        )
    episode = Episode(Scene(flat(9), 1), find_actions(["fixed", "live", "unpicked"], 1))
    for _ in range(5):
        episode.step(torch.tensor([[[0, 1], [1, 0]]]))
    assert sorted(calls) == ["fixed"] + ["live"] * 5


def test_networks_read_the_base_unclipped_and_agents_see_it_clipped():
    seen = []
    pixelenv.register_action("spy", lambda image: seen.append(image.max()) or image, reads="base")
    edge = torch.tensor([0.0, 0, 1, 1]).expand(1, 3, 4, 4)
    episode = Episode(Scene(edge, 2), find_actions(["spy"], 2))
    episode.step(torch.zeros(1, 8, 8).long())
    assert seen[0] > 1.05
    assert episode.observe().tensor().max() == 1


def test_an_observation_survives_its_tensor():
    episode = Episode(random_scene(0)[0], find_actions(["plus-one"], 2))
    for _ in range(3):
        episode.step(torch.zeros(2, 8, 10).long())
    original = episode.observe()
    unpacked = PackedObservation(original.tensor(), 2)
    assert unpacked.step.tolist() == [3, 3]
    for part in ("current", "base", "input"):
        assert torch.equal(getattr(unpacked, part), getattr(original, part))


def test_those_who_pick_a_network_split_its_price_once():
    pixelenv.register_action("costly", lambda image: image, reads="base", cost=10)
    episode = Episode(Scene(flat(9), 1, flat(9)), find_actions(["keep", "costly"], 1))
    payoff, choice = Payoff(price=0.01), torch.tensor([[[0, 0], [0, 1]]])
    assert payoff.step(episode, choice).flatten().tolist() == pytest.approx([0, 0, 0, -0.4])
    assert payoff.step(episode, choice).abs().max() == 0


def test_a_network_that_few_want_gives_way_to_their_next_choice():
    scores = torch.tensor([1.0, 0, -1, -1]).view(1, 4, 1, 1).repeat(1, 1, 10, 10)
    scores[0, :, 0, 0] = torch.tensor([0, 1, 2, -1])
    scores[0, 3, 5:] = 2
    player = Player("fixed", find_actions(["keep", "plus-one", "vdsr", "espcn"], 2))
    player.decide = lambda episode: scores
    choice = choose(player, Episode(Scene(flat(9, 5), 2), player.actions))
    assert torch.bincount(choice.flatten()).tolist() == [49, 1, 0, 50]


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_highest_is_argmax(seed, actions):
    scores = torch.randn(2, actions, 3, 4, generator=torch.Generator().manual_seed(seed))
    assert torch.equal(highest(scores).long(), scores.argmax(1))
