"""The middle of the sandwich (White, 1980): the second moments of the rows' scores.

A row's score is its weight, times its residual, times its coordinates along the basis. Clustered
errors (Liang and Zeger, 1986) first sum the scores by cluster, and HAC errors over windows.
"""

from collections.abc import Iterator
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.tuning import MOST_VALUES_HELD
from gdcore._base.workers import Workers
from gdcore._inference.algebra import congruent, correlations_of
from gdcore._inference.basis import evaluated
from gdcore._inference.inference import Inference
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import as_float64, minus
from gdcore._tables.keys import Keys
from gdcore._tables.linear import Linear, times
from gdcore._tables.schema import Schema
from gdcore._tables.table import Table, runs_of, target_column

# A row whose leverage is within this many of the basis's errors of 1 is fitted exactly.
LEVERAGE_ERRORS = 64


class Scores(NamedTuple):
    """What it takes to score any rows of a fit's data, in units of the classical error."""

    slopes: Linear  # the fit, less its mean prediction
    mean: float  # y's, or 0 without an intercept; its rounding error is `slopes.bias`
    coordinates: Linear
    std: float  # the classical error
    total_weight: float
    on_coordinates: bool  # sums must be taken of the coordinates, and not of the features
    leverage_error: float
    loadings: Floats | None = None  # of some functions of the coordinates, to score in their place

    @classmethod
    def of(cls, inference: Inference) -> "Scores":
        mean, remainder, _ = inference.moments.target(0) if inference.has_bias else (0.0, 0.0, 0.0)
        std, basis = inference.unit_std(0), inference.basis
        return cls(
            inference.model.linear._replace(bias=remainder), mean, inference.coordinates, std,
            inference.moments.weight, basis.is_remeasured, LEVERAGE_ERRORS * basis.error,
        )  # fmt: skip

    def residuals(self, table: Table, workers: Workers) -> Floats:
        residuals = minus(target_column(table, 0), np.array(self.mean))
        residuals -= table.predict(self.slopes.predictor(), workers)
        return residuals

    def by_row(self, table: Table, residuals: Floats, power: int, workers: Workers) -> Floats:
        """Return the middle of HC0, with each square divided by (1 - leverage) to a power."""
        factors = self._factors(table, residuals)
        middle = np.zeros(())
        for rows, part, functions, values in self._parts(table, 0, workers, power > 0):
            squares = np.square(factors[rows])
            if power:
                free = 1 - times(values, values) * self.shares(part)
                squares /= np.where(free > self.leverage_error, free, np.inf) ** power
            middle = middle + _second_moments(part.with_weights(squares), functions, workers)
        return middle

    def sums_by(
        self, table: Table, residuals: Floats, codes: Array, n_codes: int, workers: Workers
    ) -> Floats:
        """Sum the scores by code, in a form for `middle_of`."""
        factors = self._factors(table, residuals)
        sums = (
            part.sums_by(codes[rows], n_codes, factors[rows], functions.centre, workers)
            for rows, part, functions, _ in self._parts(table, n_codes, workers)
        )
        total: Floats = reduce(iadd, sums)
        return total

    def middle_of(self, sums: Floats, workers: Workers) -> Floats:
        functions = _identity(sums.shape[1] - 1) if self.on_coordinates else self.coordinates
        coef = np.column_stack(
            [functions.coef, functions.bias - times(functions.coef, functions.remainder)]
        )
        zeros = np.zeros(coef.shape[1])
        table = DenseTable([sums], Schema(len(zeros)), [np.broadcast_to(0.0, len(sums))])
        return _second_moments(table, Linear(zeros, zeros, zeros, coef, 0), workers)

    def by_cluster(self, table: Table, residuals: Floats, keys: Keys, workers: Workers) -> Floats:
        ranges = self._sums_in_ranges(table, residuals, keys.codes, keys.n_levels, 0, workers)
        return reduce(iadd, (self.middle_of(sums, workers) for sums in ranges))

    def by_window(
        self, table: Table, residuals: Floats, positions: Array, lags: int, workers: Workers
    ) -> Floats:
        """Return the middle of Newey and West (1987).

        Their weight for a lag is the share of windows of lags + 1 positions that hold both rows.
        """
        middle, n_windows = np.zeros(()), int(positions.max()) + 1 + lags
        for sums in self._sums_in_ranges(table, residuals, positions, n_windows, lags + 1, workers):
            np.cumsum(sums, axis=0, out=sums)
            middle = middle + self.middle_of(sums[lags + 1 :] - sums[: -lags - 1], workers)
        return middle / (lags + 1)

    def _sums_in_ranges(
        self,
        table: Table,
        residuals: Floats,
        codes: Array,
        n_codes: int,
        overlap: int,
        workers: Workers,
    ) -> Iterator[Floats]:
        """Yield the sums of a few codes at a time, each with those of `overlap` codes before."""
        most_values = max(MOST_VALUES_HELD, table.n_samples * table.schema.n_columns // 8)
        size = max(most_values // table.schema.n_features, overlap)
        if size >= n_codes and not overlap:
            yield self.sums_by(table, residuals, codes, n_codes, workers)
            return
        for start in range(0, n_codes, size):
            first, stop = start - overlap, min(start + size, n_codes)
            own = np.where((codes >= first) & (codes < stop), codes - first, -1).astype(np.int32)
            yield self.sums_by(table, residuals, own, stop - first, workers)

    def shares(self, table: Table) -> Floats | float:
        weights = table.sample_weight
        return (1.0 if weights is None else as_float64(weights[:])) / self.total_weight

    def _factors(self, table: Table, residuals: Floats) -> Floats:
        return residuals * (self.shares(table) / (self.std or 1))

    def _parts(
        self, table: Table, least_rows: int, workers: Workers, needs_coordinates: bool = False
    ) -> Iterator[tuple[slice | Array, Table, Linear, Any]]:
        """Yield some rows, a table of them, what to score on that, and any coordinates' values."""
        if not (self.on_coordinates or needs_coordinates):
            yield slice(None), table, self.coordinates, None
            return
        rank = len(self.coordinates.coef)
        size = max(MOST_VALUES_HELD // rank + rank, least_rows)
        for rows in runs_of(None, table.n_samples, size):
            part = evaluated(table.take(rows), self.coordinates, workers)
            values = part.features[0][:]
            if self.loadings is not None:
                mixes = _identity(rank)._replace(
                    coef=self.loadings, bias=np.zeros(len(self.loadings))
                )
                part = evaluated(part, mixes, workers)
            yield rows, part, _identity(part.schema.n_features), values


def _identity(n: int) -> Linear:
    return Linear(np.zeros(n), np.zeros(n), np.zeros(n), np.eye(n), np.zeros(n))


def _second_moments(table: Table, functions: Linear, workers: Workers) -> Floats:
    """Return Σ weight·f f' over the rows, for some functions f."""
    moments = table.measure(workers, correlations=True)
    if moments.weight == 0:
        return np.zeros((len(functions.coef),) * 2)
    mean, remainder, std = moments.feature_marginals()
    shift = (mean - functions.centre) + (remainder - functions.remainder)
    means = functions.bias + times(functions.coef, shift)
    covariances = congruent(functions.coef * std, correlations_of(moments))
    products: Floats = moments.weight * (covariances + means * means[:, np.newaxis])
    return products
