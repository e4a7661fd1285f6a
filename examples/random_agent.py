"""Random actions on the vector environment."""

import gymnasium

import pixelenv

envs = gymnasium.make_vec(pixelenv.ENV_ID, num_envs=8, actions=["keep", "sharpen", "espcn"])
observations, _ = envs.reset(seed=0)
for step in range(1, 6):
    observations, rewards, terminated, _, info = envs.step(envs.action_space.sample())
    print(
        f"step {step}: mean reward {rewards.mean():+.5f}, from a map of {info['reward_map'].shape}"
    )
