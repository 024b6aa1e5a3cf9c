"""Numeric columns that may have gaps, in the form that the small fits read."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._kernels import simd
from gdcore._kernels.block import Block
from gdcore._tables.checks import not_finite
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import epsilon, readable
from gdcore._tables.schema import Schema

# Integers from this size on could overflow when they are subtracted, so they become doubles.
LARGEST_INTEGER = 2**62


class GappyColumns(NamedTuple):
    """The features, then any y. A row is absent if it has NaN, or its weight is NaN or 0."""

    columns: list[Array]
    weights: Floats | None
    schema: Schema

    @property
    def epsilons(self) -> Floats:
        return np.array(list(map(epsilon, self.columns)))

    def running_rows(self) -> Callable[[], simd.RunningRows]:
        """Return a maker of readers, since each thread needs its own."""
        is_integer = np.array(list(map(_subtracts_as_int64, self.columns)), np.uint8)
        *features, y = (
            column.view(np.float64) if as_integer else readable(column)
            for column, as_integer in zip(self.columns, is_integer, strict=True)
        )
        return partial(simd.RunningRows, Block(features, [y], self.weights), is_integer)

    def table(self, rows: slice | Array) -> DenseTable:
        """Return those of some rows that are present."""
        columns = [column[rows] for column in self.columns]
        weights = None if self.weights is None else self.weights[rows]
        is_present = np.ones(len(columns[0]), bool) if weights is None else weights > 0
        for column in columns:
            is_present &= column == column
        if not is_present.all():
            columns = [column[is_present] for column in columns]
            weights = None if weights is None else weights[is_present]
        return DenseTable([*columns[:-1]], self.schema, columns[-1:], weights)

    def infinity(self) -> ValueError:
        """Return the error for the first row that has one."""
        found = (np.flatnonzero(np.isinf(readable(column))) for column in self.columns)
        row, j = min((rows[0], j) for j, rows in enumerate(found) if len(rows))
        if j == self.schema.n_features:
            return not_finite("y", np.inf, row)
        return not_finite("X", np.inf, row, self.schema.describe(j))


def _subtracts_as_int64(column: Array) -> bool:
    if column.dtype not in (np.dtype(np.int64), np.dtype(np.uint64)):
        return False
    return bool(
        column.min(initial=0) > -LARGEST_INTEGER and column.max(initial=0) < LARGEST_INTEGER
    )
