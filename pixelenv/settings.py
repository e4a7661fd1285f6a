"""The types of settings that several interfaces share, with their bounds, and checking them."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from pixelenv.errors import PixelenvError, unknown

Scale = Annotated[int, Field(ge=1, le=4)]
Steps = Annotated[int, Field(ge=1, le=64)]
Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, int | float | str) else value


def _as_number(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


OneOrMore = BeforeValidator(_as_list)
"""Lets a tuple be given as its only item."""
FromText = BeforeValidator(_as_number)
"""Lets a choice among numbers be read from YAML, whose values arrive as text."""
Channels = Annotated[Literal[1, 3], FromText]


adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def validated[T](kind: type[T], values: Mapping[str, Any]) -> T:
    """A dataclass of settings, with each value converted to its field's type and within bounds."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for key in values:
        if key not in names:
            raise unknown("setting", key, names)
    try:
        return adapter(kind).validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        if isinstance(cause := fault.get("ctx", {}).get("error"), PixelenvError):
            raise cause from None
        rule = fault["msg"].removeprefix("Input ")
        raise PixelenvError(f"{fault['loc'][0]} {rule}, not {fault['input']!r}") from None
