"""The table of sparse rows, which may have dense columns among them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import iadd

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats, divisor
from gdcore._base.workers import Workers, cut
from gdcore._kernels import simd
from gdcore._kernels.moments import BareMoments, blank
from gdcore._kernels.sparse import Entries
from gdcore._kernels.sparse_moments import add_sums, joined
from gdcore._tables.checks import check_moments_fit, not_finite, overflowing
from gdcore._tables.csr import Csr
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import epsilon, minus, readable
from gdcore._tables.schema import Schema
from gdcore._tables.table import (
    Replayed,
    Residual,
    Source,
    runs_of,
    take_rows,
    take_targets,
    target_column,
    weights_of,
)

# Sparse columns are centred after multiplying, so cancellation amplifies rounding by (mean / std)².
# A column with |mean| / std above this is therefore made dense. It is 99% non-zero anyway.
FAR_FROM_ZERO = 10
# So is one whose mean square is outside this range, since the dense table can rescale it.
LEAST_SQUARE, MOST_SQUARE = 1e-250, 1e250


class SparseTable:
    """`columns` holds the dense features by index. They override any entries in `csr`."""

    def __init__(
        self,
        csr: Csr,
        schema: Schema,
        targets: Sequence[Source] = (),
        sample_weight: Source | None = None,
        columns: dict[int, Source] | None = None,
    ) -> None:
        self.n_samples, self.schema, self.csr = csr.n_rows, schema, csr
        self.targets, self.sample_weight = list(targets), sample_weight
        self.columns = columns or {}
        self.dense_at = np.array(list(self.columns), np.intp)
        self._dense = self._dense_part()  # which also checks the lengths
        values = None if csr.values is None else readable(csr.values)
        self._entries = Entries(csr.starts, csr.indices, values, schema.n_features)
        self._for_gradients: SparseTable | None = None  # a cache of `_with_dense`

        per_row = csr.n_entries / max(self.n_samples, 1)
        n_values = csr.n_entries + self.n_samples * len(self.columns)
        self.pass_cost = tuning.VALUES_PER_ENTRY * n_values
        sums_cost = int(self.pass_cost * per_row / 2 + self._dense.correlations_cost)
        self.correlations_cost = tuning.VALUES_PER_CORRELATION * schema.n_features**2 + sums_cost

    def measure(self, workers: Workers, *, correlations: bool) -> BareMoments:
        n_features, n_targets = self.schema.n_features, self.schema.n_targets
        if correlations:
            check_moments_fit(n_features)
        dense = self._dense.measure(workers, correlations=correlations)
        if dense.weight == 0:
            if not self.schema.levels:  # whose indices mean nothing in rows without weight
                self._check_values()
            return blank(n_features, n_targets)

        sums, products = self._sums(dense, correlations, workers)
        mean, squares, sizes = sums[:, :3].T
        with np.errstate(all="ignore"):
            is_far = squares * FAR_FROM_ZERO**2 < mean**2 * (FAR_FROM_ZERO**2 + 1)
        is_far |= ~(squares < MOST_SQUARE) | ((squares < LEAST_SQUARE) & (sizes > 0))
        if (table := self._with_dense(is_far, may_skip=False)) is not self:
            del sums, products, mean, squares, sizes
            self._for_gradients = table
            return table.measure(workers, correlations=correlations)
        spacing = 0 if self.csr.values is None else epsilon(self.csr.values)
        return joined(dense, self.dense_at, sums, products, spacing)

    def predict(self, predictor: simd.Predictor, workers: Workers) -> Floats:
        if (table := self._with_dense(_is_far(predictor))) is not self:
            return table.predict(predictor, workers)
        centre, coef, bias = predictor.centre, predictor.coef, predictor.bias
        if coef.ndim == 1:
            return self._predict(centre, coef, bias, workers)
        functions = zip(coef, bias, strict=True)
        return np.column_stack([self._predict(centre, *each, workers) for each in functions])

    def gradient(
        self, residual: Residual, workers: Workers, *, precise: bool
    ) -> tuple[Floats, float, float]:
        if self._for_gradients is None:  # every step's predictor has the same centre
            self._for_gradients = self._with_dense(_is_far(residual.predictor))
        return SparseTable._gradient(self._for_gradients, residual, workers, precise)

    def sums_by(
        self, codes: Array, n_codes: int, factors: Floats, centre: Floats, workers: Workers
    ) -> Floats:
        at, sums = self.dense_at, np.zeros((n_codes, len(centre) + 1))
        size = tuning.MOST_VALUES_CONVERTED * self.n_samples // (self.csr.n_entries + 1) + 1
        for run in runs_of(None, self.n_samples, size):
            rows, features, values = self.csr.take(run).triples()
            code = codes[run][rows].astype(np.intp)
            terms = np.where(code >= 0, factors[run][rows] * values, 0)
            np.add.at(sums.reshape(-1), code * sums.shape[1] + features, terms)
        dense_centre = centre[at] if len(at) else np.zeros(1)
        dense = self._dense.sums_by(codes, n_codes, factors, dense_centre, workers)
        for run in runs_of(None, n_codes, tuning.MOST_VALUES_CONVERTED // len(centre) + 1):
            sums[run, :-1] -= dense[run, -1:] * centre
        sums[:, at], sums[:, -1] = dense[:, : len(at)], dense[:, -1]
        return sums

    def with_weights(self, sample_weight: Floats) -> "SparseTable":
        return SparseTable(self.csr, self.schema, self.targets, sample_weight, self.columns)

    def replay(self, order: Array | None, centre: Floats) -> Iterator[Replayed]:
        table, size = self.take(slice(None)), tuning.MOST_VALUES_CONVERTED // len(centre) + 1
        for part in map(table.take, runs_of(order, self.n_samples, size)):
            rows = minus(part.csr.to_array(), centre)
            for j, column in part.columns.items():
                rows[:, j] = minus(column[:], centre[j])
            dense = DenseTable([rows], self.schema, part.targets, part.sample_weight)
            yield dense.block(0, part.n_samples, None), None, centre

    def take(self, rows: slice | Array) -> "SparseTable":
        columns: dict[int, Source] = {j: take_rows(self.columns[j], rows) for j in self.columns}
        return SparseTable(self.csr.take(rows), self.schema, *take_targets(self, rows), columns)

    def select(self, features: Array) -> "SparseTable":
        kept, places, _ = np.intersect1d(features, self.dense_at, return_indices=True)
        columns = {place: self.columns[j] for place, j in zip(places, kept, strict=True)}
        csr, schema = self.csr.select(features), self.schema.unnamed(len(features))
        return SparseTable(csr, schema, self.targets, self.sample_weight, columns)

    def _sums(
        self, dense: BareMoments, correlations: bool, workers: Workers
    ) -> tuple[Floats, Floats | None]:
        """Return the weighted means of what `add_sums` adds up."""
        n_features, n_dense = self.schema.n_features, dense.n_columns * correlations
        n_products = n_features * (n_features + 1) // 2 * correlations
        standardising = dense.marginals.copy()
        standardising[2] = 1 / divisor(standardising[2])
        origins = self._dense.origins(standardising[0])
        standardising[0] -= 0 if origins is None else origins
        weight = dense.weight if self.sample_weight is not None else 1.0  # counts stay exact

        def add_up(start: int, stop: int) -> Floats:
            values = np.zeros((2, n_products + n_features * (3 + n_dense)))
            step = self._dense.most_rows
            for first in range(start, stop, step):
                workers.checkpoint()
                block = self._dense.block(first, min(first + step, stop), origins)
                add_sums(self._entries, first, block, standardising, weight, n_products, values)
            totals: Floats = values[0] + values[1]
            return totals

        cost = self.correlations_cost if correlations else self.pass_cost
        values = workers.reduce(add_up, self._cut(cost, n_products + 3 * n_features), iadd)
        values /= dense.weight / weight
        products, sums = np.split(values, [n_products])
        return sums.reshape(n_features, 3 + n_dense), products if correlations else None

    def _predict(self, centre: Floats, coef: Floats, bias: float, workers: Workers) -> Floats:
        predictions, coef, intercept = self._split(centre, coef, bias, workers)
        totals = np.zeros(self.n_samples) if predictions is None else predictions

        def fill(start: int, stop: int) -> None:
            self._entries.predict(start, stop, coef, intercept, totals)

        if self.n_samples:
            workers.reduce(fill, self._cut(self.pass_cost, 0), lambda *_: None)
        if not np.isfinite(totals).all():
            self._check_values()
            raise overflowing(totals)
        return totals

    def _gradient(
        self, residual: Residual, workers: Workers, precise: bool
    ) -> tuple[Floats, float, float]:
        predictor, target, target_mean, target_factor, total_weight = residual
        centre, at = predictor.centre, self.dense_at
        residuals, coef, intercept = self._split(centre, predictor.coef, predictor.bias, workers)
        if target_factor:
            y = target_factor * minus(target_column(self, target), np.array(target_mean))
            residuals = y if residuals is None else residuals + y
        shares = None if self.sample_weight is None else self._weights / total_weight

        def add_up(start: int, stop: int) -> Floats:
            return self._entries.gradient(
                start, stop, coef, intercept, residuals, shares, 1 / total_weight, precise
            )

        sums = workers.reduce(add_up, self._cut(self.pass_cost, len(coef)), iadd)
        products, (mean, squares) = sums[:-2], sums[-2:].tolist()
        products -= mean * centre
        if residuals is not None and len(at):
            dense = self._dense.correlate(residuals, centre[at], total_weight, workers, precise)
            products[at] = dense[0]
        return products, mean, squares

    def _split(
        self, centre: Floats, coef: Floats, bias: float, workers: Workers
    ) -> tuple[Floats | None, Floats, float]:
        """Return the dense columns' part of the predictions, and the others' coef and intercept."""
        at, predictions = self.dense_at, None
        if len(at):
            part = simd.Predictor(centre[at], 0 * centre[at], coef[at], 0.0)
            predictions, coef = self._dense.predict(part, workers), coef.copy()
            coef[at] = 0
        return predictions, np.ascontiguousarray(coef), bias - float((coef * centre).sum())

    def _with_dense(self, is_wanted: Array, may_skip: bool = True) -> "SparseTable":
        """Return the table with these columns dense. If they are too sparse, skip or raise."""
        is_wanted[self.dense_at] = False
        if not len(more := np.flatnonzero(is_wanted)):
            return self
        self._check_values()
        if len(more) * self.n_samples > 2 * self.csr.n_entries + tuning.MOST_VALUES_IN_PLACE:
            if may_skip:
                return self
            raise ValueError(
                f"Column {self.schema.describe(more[0])} of X is too large or too small: a sparse "
                f"column's size must be within {LEAST_SQUARE**0.5:g} and {MOST_SQUARE**0.5:g}."
            )
        columns = self.columns | dict(zip(more, self.csr.select(more).to_array().T, strict=True))
        return SparseTable(self.csr, self.schema, self.targets, self.sample_weight, columns)

    def _dense_part(self) -> DenseTable:
        """A dense table needs a feature, so with none it gets a column of zeros."""
        columns = list(self.columns.values()) or [np.broadcast_to(0.0, self.n_samples)]
        schema = self.schema.unnamed(len(columns))
        if self.schema.names and self.columns:
            schema = schema._replace(names=self.schema.names_of(self.dense_at))
        return DenseTable(columns, schema, self.targets, self.sample_weight)

    def _check_values(self) -> None:
        """Raise for the first stored value that is not finite, or index that is out of range."""
        csr = self.csr
        first, last = csr.starts[[0, -1]]
        indices = csr.indices[first:last]
        if len(indices) and not 0 <= indices.min() <= indices.max() < csr.n_features:
            raise ValueError("X is a malformed sparse matrix: an index points outside it.")
        if csr.values is not None and not (is_finite := np.isfinite(csr.values[first:last])).all():
            entry = first + is_finite.argmin()
            row, column = np.searchsorted(csr.starts, entry, "right") - 1, int(csr.indices[entry])
            raise not_finite("X", csr.values[entry], int(row), self.schema.describe(column))

    @cached_property
    def _weights(self) -> Floats:
        return weights_of(self)

    def _cut(self, cost: int, n_sums: int) -> range:
        values_per_row = cost / self.n_samples + tuning.VALUES_PER_ROW
        row_cost = tuning.SECONDS_PER_GRADIENT_VALUE * values_per_row
        return cut(self.n_samples, self.n_samples, row_cost, tuning.SECONDS_PER_SPARSE_SUM * n_sums)


def _is_far(predictor: simd.Predictor) -> Array:
    """Flag the features whose centre is over FAR_FROM_ZERO deviations from 0."""
    if predictor.std is None:
        return np.zeros(len(predictor.centre), bool)
    return (np.abs(predictor.centre) > FAR_FROM_ZERO * predictor.std) & (predictor.std > 0)
