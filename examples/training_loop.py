"""REINFORCE by hand, with a reward for each pixel, and then a benchmark of the result."""

import gymnasium
import torch
from torch import nn

import pixelenv


class Agent(nn.Sequential):
    """`actions` and `act` are all that upscale, benchmark and visualize need."""

    actions = ("keep", "gaussian", "espcn")

    def act(self, observation):
        return self(observation.tensor())


torch.manual_seed(0)
agent = Agent(nn.Conv2d(10, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, len(Agent.actions), 1))
optimiser = torch.optim.Adam(agent.parameters(), lr=0.01)
envs = gymnasium.make_vec(
    pixelenv.ENV_ID, 8, size=32, actions=Agent.actions, degradation="clean", relative=True
)

for episode in range(60):
    observations, _ = envs.reset(seed=episode)
    for _ in range(5):
        policy = torch.distributions.Categorical(
            logits=agent(torch.from_numpy(observations)).movedim(1, -1)
        )
        actions = policy.sample()
        observations, _, _, _, info = envs.step(actions)
        (-policy.log_prob(actions) * torch.from_numpy(info["reward_map"])).mean().backward()
    optimiser.step()
    optimiser.zero_grad()

ours, bicubic = pixelenv.benchmark("embedded", [agent, "bicubic"], device="cpu")[:2]
print(f"gain over bicubic: {ours['psnr'] - bicubic['psnr']:.2f} dB")
