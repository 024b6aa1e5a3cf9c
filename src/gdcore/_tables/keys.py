"""Keys: which rows belong together, as clusters, absorbed effects or groups."""

from typing import NamedTuple

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats
from gdcore._base.workers import Workers, cut
from gdcore._kernels.keys import factorise, factorise_range, place_rows
from gdcore._tables.table import Table

MOST_KEYED_ROWS = 2**31 - 1


class Keys(NamedTuple):
    """Each row's code, from 0 up with none unused, and the first row that has each code."""

    codes: Array
    first_rows: Array

    @classmethod
    def of(cls, values: Array) -> "Keys":
        """Number the distinct values of an array of numbers or times, as they first appear."""
        if len(values) > MOST_KEYED_ROWS:
            raise ValueError(
                f"Keys can have at most {MOST_KEYED_ROWS:,} rows: got {len(values):,}."
            )
        if values.dtype.kind == "f":
            values = np.add(values, 0.0, dtype=np.float64)  # which turns -0.0 into 0.0
        bits = values.view(np.int64) if values.itemsize == 8 else values.astype(np.int64)
        bits = np.require(bits, requirements=["ALIGNED"])
        least, most = (int(bits.min()), int(bits.max())) if len(bits) else (0, 0)
        if most - least < len(bits):  # as with ids that count up, and with categories' codes
            return cls(*factorise_range(bits, least, most - least + 1))
        return cls(*factorise(bits))

    @property
    def n_levels(self) -> int:
        return len(self.first_rows)

    def crossed(self, other: "Keys") -> "Keys":
        """Return the keys of the pairs."""
        return Keys.of(self.codes.astype(np.int64) * other.n_levels + other.codes)

    def is_nested_in(self, other: "Keys") -> bool:
        """Whether each level's rows all have one level of the other."""
        return bool(np.array_equal(other.codes[self.first_rows].take(self.codes), other.codes))


def placed(table: Table, places: Array, centre: Floats, workers: Workers) -> Floats:
    """Copy [X y], less a centre near their values, into a matrix in which row i is at places[i]."""
    n_features = table.schema.n_features
    values = np.empty((len(places), len(centre)))

    def copy(start: int, stop: int) -> None:
        for block, _, origins in table.take(slice(start, stop)).replay(None, centre[:n_features]):
            shifts = centre.copy()
            shifts[:n_features] -= 0 if origins is None else origins[:n_features]
            place_rows(block, places[start:], shifts, values)
            start += block.n_rows

    most_rows = tuning.MOST_VALUES_IN_PLACE // len(centre) + 1
    starts = cut(len(places), most_rows, tuning.SECONDS_PER_KEYED_VALUE * len(centre))
    workers.reduce(copy, starts, lambda *_: None)
    return values
