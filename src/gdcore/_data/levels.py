"""The levels of a category column. They match by value, whichever library they came from."""

import math
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeAlias

import numpy as np

Level: TypeAlias = str | int | float


class Levels:
    """Distinct values in sorted order: numbers, then text."""

    def __init__(self, values: Iterable[Level]) -> None:
        self.values = tuple(sorted(set(values), key=lambda value: (isinstance(value, str), value)))

    def __len__(self) -> int:
        return len(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Levels) and self.values == other.values

    def __hash__(self) -> int:
        return hash(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.values,)

    @cached_property
    def positions(self) -> dict[Level, int]:
        return {value: j for j, value in enumerate(self.values)}

    def including(self, values: Iterable[Level], column: str) -> "Levels":
        if not (new := [value for value in values if value not in self.positions]):
            return self
        levels = Levels([*self.values, *new])
        for value in takewhile(lambda value: not isinstance(value, str), levels.values):
            if str(value) in levels.positions:
                raise ValueError(
                    f"Column {column!r} has the level {value} both as a number and as text. "
                    "Give it one type, in training and afterwards."
                )
        return levels


def as_level(value: object) -> Level:
    """Return a value as text or a plain number, which JSON can hold. 4.0 is the level 4."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, datetime):  # at midnight it is a date, as some libraries hold it
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int) else str(value)
