"""The network that backbone training starts from."""

from pixelenv.actions.action import Action
from pixelenv.actions.lookup import find_action
from pixelenv.actions.stored import build_variant
from pixelenv.agents.runs.config import BackboneConfig
from pixelenv.errors import PixelenvError


def starting_action(config: BackboneConfig) -> Action:
    """A shipped network starts untrained, and a user's as its owner built it, unless `init`."""
    if not config.name:
        raise PixelenvError("name the network to train, as in `train backbone espcn`")
    named = find_action(config.name)
    if named.module is None or named.blend_of:
        raise PixelenvError(f"the action '{named.name}' has no weights to train")
    start = find_action(config.init) if config.init else None
    if named.has_shipped_weights or config.options:
        options = (start or named).options | config.options
        if named.reads == ("input",):  # a tail for each scale, and those that `init` has too
            scales = tuple(sorted({*config.scale, *(start.scales if start else ())}))
            options["scales"] = scales
        else:
            scales = tuple(sorted({*config.scale, *named.scales}))
        module = build_variant(named, options, config.seed)
        action = named.with_own_weights(module, options=options, scales=scales)
    else:
        action = named.with_own_weights()
    if start:
        _copy_weights(start, action)
    return action


def _copy_weights(start: Action, action: Action) -> None:
    assert action.module is not None
    given = start.module.state_dict() if start.module else {}
    for key, weight in action.module.state_dict().items():
        is_new_tail = key not in given and key.startswith("tails.")
        if not is_new_tail and (key not in given or given[key].shape != weight.shape):
            raise PixelenvError(
                f"the weights of '{start.name}' do not fit '{action.name}', from {key} on"
            )
    action.module.load_state_dict(given, strict=False)
