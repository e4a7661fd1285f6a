"""Settings from YAML: presets, users' files, and a run's own config.yaml."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from pixelenv import configs
from pixelenv.agents.runs.config import CONFIGS, TrainConfig
from pixelenv.errors import PixelenvError, one_line, unknown
from pixelenv.settings import adapter, validated

PRESETS = Path(configs.__file__).parent
MAX_BYTES = 100_000
MAX_EXTENDS = 10
BUDGETS = ("updates", "minutes")


class _Loader(yaml.SafeLoader):
    """Leaves values as text for the settings' types to read, where YAML 1.1 would take `010` for
    8 and `1:30` for 90. Refuses repeated keys, and aliases, which can expand without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise PixelenvError("aliases are not supported: use `extends`")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            keys = [key.value for key, _ in node.value]
            raise PixelenvError(f"'{max(keys, key=keys.count)}' is given twice")
        return mapping


for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def parse_yaml(text: bytes | str, source: object) -> dict[str, Any]:
    try:
        if len(text) > MAX_BYTES:
            raise PixelenvError(f"it is past the limit of {MAX_BYTES:,} bytes")
        values = yaml.load(text, _Loader)
        if not isinstance(values, dict):
            raise PixelenvError(
                "it is empty" if values is None else "it must hold `key: value` lines"
            )
    except RecursionError:
        raise PixelenvError(f"{source}: it is nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:
        raise PixelenvError(f"{source}: {one_line(error)}") from None
    return values


def read_preset(source: str | os.PathLike[str], depth: int = 0) -> dict[str, Any]:
    """A shipped preset or a file, over whatever it `extends`."""
    path = PRESETS / f"{source}.yaml" if source in preset_names() else Path(source).expanduser()
    if not path.is_file():
        raise unknown("preset or file", str(source), preset_names())
    if depth > MAX_EXTENDS:
        raise PixelenvError(f"{path}: `extends` loops, or is more than {MAX_EXTENDS} deep")
    with path.open("rb") as file:
        written = parse_yaml(file.read(MAX_BYTES + 1), path)
    values = {str(key).replace("-", "_"): value for key, value in written.items()}
    if len(values) < len(written):
        raise PixelenvError(f"{path}: a key is given twice, with - and with _")
    if (parent := values.pop("extends", None)) is None:
        return values
    parent = parent if parent in preset_names() else path.parent / str(parent)
    return overridden(read_preset(parent, depth + 1), values)


def overridden(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A limit in updates replaces one in minutes, and the other way round."""
    limited = any(changes.get(key) is not None for key in BUDGETS)
    kept = {key: value for key, value in values.items() if not (limited and key in BUDGETS)}
    return kept | dict(changes)


def make_config(kind: str, values: Mapping[str, Any]) -> TrainConfig:
    if kind not in CONFIGS:
        raise unknown("trainer", kind, CONFIGS)
    values = dict(values)
    if (meant := values.pop("trainer", kind)) != kind:
        raise PixelenvError(f"these settings are for `train {meant}`, not `train {kind}`")
    for field in fields(CONFIGS[kind]):  # pydantic would take `true` for 1
        if isinstance(values.get(field.name), bool) and field.type is not bool:
            raise PixelenvError(f"{field.name} cannot be {str(values[field.name]).lower()}")
    config = validated(CONFIGS[kind], values)
    config.check()
    return config


def config_yaml(config: TrainConfig) -> str:
    values = adapter(type(config)).dump_python(config, mode="json")
    return yaml.safe_dump({"trainer": config.kind, **values}, sort_keys=False, allow_unicode=True)
