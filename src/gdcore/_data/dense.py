"""The table of plain numbers: one matrix, or one array per column."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from gdcore import _tuning as tuning
from gdcore._data.arrays import Array, Floats, as_float64, epsilon, minus
from gdcore._data.schema import Schema
from gdcore._data.table import (
    Replayed,
    Residual,
    Source,
    check_length,
    check_moments_fit,
    not_finite,
    runs_of,
    take_rows,
)
from gdcore._data.wide import row_products
from gdcore._kernels import simd
from gdcore._kernels.block import Block
from gdcore._kernels.lists import LONG
from gdcore._kernels.moments import BareMoments, blank, merge
from gdcore._workers import Workers, cut

_READABLE = (np.dtype(np.float64), np.dtype(np.float32))


class DenseTable:
    """Hands the kernels its rows a block at a time: in place, or converted to doubles.

    Doubles would flatten long integers, such as timestamps in nanoseconds. So each pass subtracts
    from those columns an origin near their values first, and makes up for it.
    """

    def __init__(
        self,
        features: list[Source],
        schema: Schema,
        targets: Sequence[Source] = (),
        sample_weight: Source | None = None,
        labels: tuple[str, str] = ("X", "y"),
    ) -> None:
        self.n_samples, self.schema, self._labels = len(features[0]), schema, labels
        self._features, self.targets, self.sample_weight = features, list(targets), sample_weight
        for target in targets:
            check_length(target, labels[1], self.n_samples, labels[0])
        if sample_weight is not None:
            check_length(sample_weight, "sample_weight", self.n_samples, labels[0])
        in_place = all(map(_is_readable, (*features, *targets, sample_weight)))
        self._whole = Block(features, self.targets, sample_weight) if in_place else None
        self._n_columns = schema.n_features + schema.n_targets
        most_values = tuning.MOST_VALUES_IN_PLACE if in_place else tuning.MOST_VALUES_CONVERTED
        self.most_rows = most_values // self._n_columns + 1
        n_values = self.pass_cost = self.n_samples * schema.n_features
        self.correlations_cost = n_values * schema.n_features // tuning.FEATURES_PER_PASS
        if not (self._whole and self._whole.is_row_major):
            self.pass_cost *= tuning.COLUMNS_SLOWDOWN if in_place else tuning.CONVERSION_SLOWDOWN

    def measure(self, workers: Workers, *, correlations: bool) -> BareMoments:
        n_features, n_columns = self.schema.n_features, self._n_columns
        if correlations:
            check_moments_fit(n_features)
        if self.n_samples == 0:
            return blank(n_features, self.schema.n_targets)

        origins = None if self._whole else self.origins(self._typical_row())
        epsilons = None if self._whole else self._epsilons

        def measure_block(start: int, stop: int) -> BareMoments:
            block = self.block(start, stop, origins)
            moments = simd.measure(block, correlations, workers.checkpoint, epsilons)
            return moments or self._measure_carefully(start, stop, origins, correlations, workers)

        entries = n_columns * (n_features + 1 if correlations else 1)
        least_rows = tuning.LEAST_ROWS_IN_PLACE if self._whole else 1
        if correlations:
            least_rows = tuning.LEAST_ROWS_PER_COLUMN * (n_features + 1)
        starts = cut(
            self.n_samples,
            max(self.most_rows, least_rows),
            row_cost=tuning.SECONDS_PER_MEASURED_VALUE * (n_columns + 2)
            + tuning.SECONDS_PER_PRODUCT * entries,
            block_cost=tuning.SECONDS_PER_MERGED_ENTRY * entries
            + tuning.SECONDS_PER_COLUMN * n_columns,
        )
        moments = workers.reduce(measure_block, starts, merge, shows_rows=True)
        if origins is not None:
            moments.restore(origins)
        return moments

    def predict(self, predictor: simd.Predictor, workers: Workers) -> Floats:
        predictions = np.empty((self.n_samples, *predictor.coef.shape[:-1]))
        origins = None if self._whole else self.origins(predictor.centre)
        if origins is not None:
            predictor = predictor.moved(origins[: self.schema.n_features])

        def fill(start: int, stop: int) -> None:
            if not predictor.predict(self.block(start, stop, origins), predictions[start:stop]):
                self.check(start, stop)
                row = start + next(_first(~np.isfinite(predictions[start:stop])))[0]
                raise ValueError(f"X is too large at row {row}: the prediction overflows.")

        if self.n_samples:
            workers.reduce(fill, self._cut(tuning.SECONDS_PER_PREDICTED_VALUE), lambda *_: None)
        return predictions

    def gradient(
        self, residual: Residual, workers: Workers, *, precise: bool
    ) -> tuple[Floats, float, float]:
        predictor, target, target_mean, *rest = residual
        near = (
            np.append(predictor.centre, [0.0] * target + [target_mean]) if not self._whole else None
        )
        if (origins := None if near is None else self.origins(near)) is not None:
            n_features = self.schema.n_features
            target_mean -= origins[n_features + target]
            residual = Residual(predictor.moved(origins[:n_features]), target, target_mean, *rest)

        def add_up(start: int, stop: int) -> simd.GradientSums:
            return simd.GradientSums(*residual).add_rows(self.block(start, stop, origins), precise)

        starts = self._cut(tuning.SECONDS_PER_GRADIENT_VALUE)
        return workers.reduce(add_up, starts, simd.GradientSums.absorb).sums()

    def row_products(self, moments: BareMoments, roots: Floats, workers: Workers) -> BareMoments:
        mean, first = moments.feature_marginals()[0], self._features[0]
        is_matrix = isinstance(first, np.ndarray) and first.ndim == 2

        def transposed(start: int, stop: int) -> tuple[Array, Floats]:
            centre = mean[start:stop]
            if not is_matrix:
                pairs = zip(self._features[start:stop], centre, strict=True)
                return np.array([minus(column[:], shift) for column, shift in pairs]), 0 * centre
            features = first[:][:, start:stop]
            return (
                (features.T, centre)
                if _is_readable(features)
                else (minus(features, centre).T, 0 * centre)
            )

        most_values = (
            tuning.MOST_VALUES_IN_PLACE
            if is_matrix and self._whole
            else tuning.MOST_VALUES_CONVERTED
        )
        step = max(most_values // self.n_samples, tuning.LEAST_TRANSPOSED_FEATURES)
        return row_products(transposed, step, moments, roots, workers)

    def with_target(self, values: Floats) -> "DenseTable":
        return DenseTable(
            self._features, Schema(self.schema.n_features), [values], self.sample_weight
        )

    def replay(self, order: Array | None, centre: Floats) -> Iterator[Replayed]:
        origins = self.origins(centre)
        table = self if order is None or self._whole else self.take(slice(None))  # as arrays
        for rows in runs_of(order, self.n_samples, self.most_rows):
            if isinstance(rows, slice):
                yield self.block(rows.start, rows.stop, origins), None, origins
            elif self._whole:
                yield self._whole, rows, None
            else:
                yield table.take(rows).block(0, len(rows), origins), None, origins

    def take(self, rows: slice | Array) -> "DenseTable":
        features, targets = (
            [take_rows(s, rows) for s in part] for part in (self._features, self.targets)
        )
        weights = None if self.sample_weight is None else take_rows(self.sample_weight, rows)
        return DenseTable([*features], self.schema, targets, weights)

    def select(self, features: Array) -> "DenseTable":
        first, schema = self._features[0], self.schema.unnamed(len(features))
        if isinstance(first, np.ndarray) and first.ndim == 2:
            chosen = (
                first[:, features] if first.flags.f_contiguous else first.take(features, axis=1)
            )
            return DenseTable([chosen], schema, self.targets, self.sample_weight)
        columns = [self._features[j] for j in features]
        return DenseTable(columns, schema, self.targets, self.sample_weight)

    def check(self, start: int, stop: int) -> None:
        """Raise for the first value in these rows that is not allowed."""
        for _ in self._checked_copies(start, stop, None):
            pass

    def _cut(self, seconds_per_value: float) -> range:
        row_cost = seconds_per_value * (self.schema.n_features + tuning.VALUES_PER_ROW)
        if not self._whole:
            return cut(self.n_samples, self.most_rows, row_cost)
        per_column = (
            tuning.SECONDS_PER_MERGED_ENTRY
            if self._whole.is_row_major
            else tuning.SECONDS_PER_COLUMN
        )
        most_rows = max(self.most_rows, tuning.LEAST_ROWS_IN_PLACE)
        return cut(self.n_samples, most_rows, row_cost, per_column * self.schema.n_features)

    def block(self, start: int, stop: int, origins: Floats | None) -> Block:
        if self._whole:
            return self._whole.slice(start, stop)
        arrays = self._arrays(start, stop, origins)
        split, weights = len(self._features), self.sample_weight
        return Block(
            arrays[:split],
            arrays[split:],
            None if weights is None else _readable(weights[start:stop]),
        )

    def _arrays(self, start: int, stop: int, origins: Floats | None) -> list[Array]:
        """Return some rows of the features and the targets, in dtypes that the kernels read."""
        arrays = [source[start:stop] for source in self._features + self.targets]
        if origins is None:
            return list(map(_readable, arrays))
        parts = np.split(origins, np.cumsum(list(map(_width, arrays))))
        return [
            minus(array, part) if part.any() else _readable(array)
            for array, part in zip(arrays, parts, strict=False)
        ]

    @cached_property
    def _epsilons(self) -> Floats:
        """One per feature, and then one per target."""
        rows = [source[:1] for source in self._features + self.targets]
        return np.repeat(list(map(epsilon, rows)), list(map(_width, rows)))

    def origins(self, near: Floats) -> Floats | None:
        """Return `near` for the columns of long integers and 0 for the rest, if there are any."""
        if self._whole:
            return None
        near = np.pad(near, (0, len(self._epsilons) - len(near)))
        is_long = (self._epsilons == 0) & (np.abs(near) >= LONG) & np.isfinite(near)
        return np.where(is_long, near, 0.0) if is_long.any() else None

    def _typical_row(self) -> Floats:
        row = self.n_samples // 2
        if self.sample_weight is not None and not self.sample_weight[row : row + 1][0] > 0:
            row = int(np.argmax(self.sample_weight[:]))
        return np.hstack([array.ravel() for array in self._arrays(row, row + 1, None)], dtype=float)

    def _measure_carefully(
        self, start: int, stop: int, origins: Floats | None, correlations: bool, workers: Workers
    ) -> BareMoments:
        """The rare second attempt: name a bad value, or scale away overflow and underflow.

        Scaling by powers of two is exact. Rows without weight go first, lest they set the scale.
        """
        n_features = self.schema.n_features
        total = blank(n_features, self.schema.n_targets)
        for values, sample_weight in self._checked_copies(start, stop, origins):
            values, sample_weight = values[sample_weight > 0], sample_weight[sample_weight > 0]
            if len(values):
                _, exponents = np.frexp(np.abs(values).max(axis=0))
                with np.errstate(under="ignore"):
                    values = np.ldexp(values, -exponents)
                    block = Block([values[:, :n_features]], [values[:, n_features:]], sample_weight)
                    moments = simd.measure(
                        block, correlations, workers.checkpoint, self._epsilons, True
                    )
                    assert moments is not None
                    moments.rescale(exponents)
                total = merge(total, moments)
        return total

    def _checked_copies(
        self, start: int, stop: int, origins: Floats | None
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the features and target as one matrix, and the weights, a few rows at a time.

        This is the slow way, for when a kernel has met something wrong.
        """
        step = tuning.MOST_VALUES_CONVERTED // self._n_columns + 1
        for first in range(start, stop, step):
            yield self._checked_copy(first, min(first + step, stop), origins)

    def _checked_copy(self, start: int, stop: int, origins: Floats | None) -> tuple[Floats, Floats]:
        n_features = self.schema.n_features
        values = as_float64(np.column_stack(self._arrays(start, stop, origins)))
        for row, column in _first(~np.isfinite(values)):
            label, where = self._labels[column >= n_features], f"row {start + row}"
            if column < n_features and self._labels[0] == "X":
                where += f", column {self.schema.describe(column)}"
            elif column >= n_features and self.schema.n_targets > 1:
                where += f", column {self.schema.describe_target(column - n_features)}"
            raise not_finite(label, values[row, column], where)
        if self.sample_weight is None:
            return values, np.ones(len(values))
        sample_weight = as_float64(self.sample_weight[start:stop])
        for (row,) in _first(~np.isfinite(sample_weight) | (sample_weight < 0)):
            raise ValueError(
                "sample_weight must be finite and not negative: "
                f"it is {sample_weight[row]} at row {start + row}."
            )
        return values, sample_weight


def _first(flags: Array) -> Iterator[tuple[int, ...]]:
    """Yield the index of the first true flag, if there is one."""
    if flags.any():
        yield tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


def _width(array: Array) -> int:
    return array.shape[1] if array.ndim == 2 else 1


def _is_readable(source: Source | None) -> bool:
    return source is None or (isinstance(source, np.ndarray) and source.dtype in _READABLE)


def _readable(array: Array) -> Array:
    return array if array.dtype in _READABLE else as_float64(array)
