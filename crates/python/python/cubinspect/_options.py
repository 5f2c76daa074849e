"""Spells keyword arguments as flags. The command's own parser then judges them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

_Value: TypeAlias = str | float | os.PathLike[str]
Option: TypeAlias = _Value | Iterable[_Value] | Mapping[Any, _Value] | None

_SHAPES = ("block_size", "grid")


def flags(options: Mapping[str, Option]) -> list[str]:
    spelled = []
    for name, option in options.items():
        flag = "--" + name.replace("_", "-")
        if option is True:
            spelled.append(flag)
        elif option is not None and option is not False:
            spelled += [f"{flag}={value}" for value in _values(name, option)]
    return spelled


def _values(name: str, option: Option) -> list[str]:
    if isinstance(option, str) or not isinstance(option, Iterable):
        return [_text(option)]
    if isinstance(option, Mapping):
        return [f"{key}={_text(value)}" for key, value in option.items()]
    values = [_text(value) for value in option]
    return ["x".join(values)] if name in _SHAPES else values


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
