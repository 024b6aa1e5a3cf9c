"""Linear functions of a table's features."""

from typing import Any, NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.workers import Workers
from gdcore._kernels import simd
from gdcore._tables.dense import DenseTable
from gdcore._tables.schema import Schema


class Linear(NamedTuple):
    """f(x) = bias + Σ coef·(x - centre - remainder), for one function or for k of them.

    Centring before multiplying keeps the digits of features such as timestamps.
    """

    centre: Floats
    remainder: Floats  # the rounding error of the centre: their sum has twice the precision
    scale: Floats  # of the features: only to tell which have a large centre relative to it
    coef: Floats  # (D,), or (k, D)
    bias: Any  # a float, or (k,)

    def predictor(self) -> simd.Predictor:
        """Return the compiled form, which a table evaluates."""
        kind = simd.Predictor if self.coef.ndim == 1 else simd.Predictors
        return kind(self.centre, self.remainder, self.coef, self.bias, self.scale)

    def part(self, chosen: slice | Array) -> "Linear":
        """Return some of the k functions."""
        return self._replace(coef=self.coef[chosen], bias=self.bias[chosen])

    def on(self, features: Array) -> "Linear":
        """Return the same functions for a table whose feature j is features[j] here.

        Where that is -1, as for a new level, the feature has no effect.
        """
        centre, remainder, scale, coef = (gathered(values, features) for values in self[:4])
        return Linear(centre, remainder, scale, coef, self.bias)

    def with_average_levels(self, schema: Schema, shares: Floats) -> "Linear":
        """Give each level without rows its column's mean coefficient, weighted by `shares`."""
        coef = self.coef.copy()
        for _, levels, span in schema.spans():
            if levels is not None:
                average = (coef[..., span] * shares[span]).sum(axis=-1, keepdims=True)
                coef[..., span] = np.where(shares[span] > 0, coef[..., span], average)
        return self._replace(coef=coef)


def gathered(values: Floats, features: Array) -> Floats:
    """Return values[..., features], with 0 for -1."""
    chosen: Floats = values[..., features] * (features >= 0)
    return chosen


def products(a: Floats, b: Floats) -> Floats:
    """Return A B': every row of a times every row of b."""
    if not (a.size and b.size):
        return np.zeros((len(a), len(b)))
    zeros = np.zeros(a.shape[1])
    rows_of_b = Linear(zeros, zeros, zeros, b, np.zeros(len(b))).predictor()
    return DenseTable([a], Schema(len(zeros))).predict(rows_of_b, Workers(1))


def times(rows: Floats, vector: Floats) -> Floats:
    sums: Floats = (rows * vector).sum(axis=-1)
    return sums


def lengths(rows: Floats) -> Floats:
    return np.sqrt(times(rows, rows))
