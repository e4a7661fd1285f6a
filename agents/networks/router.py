"""The policy network for choosing among networks, where speed matters."""

from torch import Tensor, nn

from pixelenv.agents.networks.base import PolicyNetwork
from pixelenv.agents.networks.survey import Survey, to_pixels
from pixelenv.task.episode import Observation

CONTEXT = 64


class Router(PolicyNetwork):
    """One decision for each input pixel, from the input alone, so its weights fit every scale.

    Its logits vary smoothly, which keeps speckle out of the borders between actions. It cannot see
    what earlier steps did, so it suits actions that read the input or the base.
    """

    steady = True

    def __init__(self, actions: int, scale: int) -> None:
        super().__init__()
        self.survey = Survey(32, layers=3, context=CONTEXT, sigma=0.5, window=40, grid=True)
        self.head = nn.Conv2d(CONTEXT, actions + 1, 1)
        for parameter in self.head.parameters():
            nn.init.normal_(parameter, std=0.01)

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        if "out" not in observation.memory:
            blocks = self.head(self.survey(observation.input)[1]).contiguous()
            observation.memory["out"] = to_pixels(blocks, observation.input)
        out = observation.memory["out"]
        # Only the first step starts from the base. Later ones swap one draw for another, which
        # is worth nothing on average.
        return out[:, :-1], out[:, -1] * (observation.step == 0)
