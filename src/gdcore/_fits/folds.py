"""Splitting data into folds, and measuring each part once where that is enough."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.tuning import LEAST_FOLDS_HELD, MOST_FOLD_VALUES
from gdcore._base.workers import Workers
from gdcore._kernels.moments import BareMoments, blank, merge
from gdcore._solve.costs import correlations_pay
from gdcore._tables.moments import LabelledMoments
from gdcore._tables.table import Table, weights_of

Rows: TypeAlias = slice | Array
# Each fold's training and held-out rows. None stands for all that are not held out.
Splits: TypeAlias = list[tuple[Array | None, Rows]]


class Fold(NamedTuple):
    """Training and held-out data: as moments, as some of a table's rows, or as both."""

    moments: tuple[BareMoments, BareMoments] | None
    table: Table | None = None
    train: Array | None = None
    test: Rows = slice(0)

    def train_rows(self) -> Table:
        assert self.table is not None
        return self.table.take(_indices(self.train, self.test, self.table.n_samples))

    def test_rows(self) -> Table:
        assert self.table is not None
        return self.table.take(self.test)

    def has_weight(self) -> bool:
        """Whether both the training and the held-out rows have some."""
        if self.moments:
            return all(part.weight for part in self.moments)
        return all(weights.any() for weights in self.row_weights())

    def row_weights(self) -> tuple[Floats, Floats]:
        """Return the weight that each of the table's rows has in training, and in the score."""
        assert self.table is not None
        n_rows, weights = self.table.n_samples, weights_of(self.table)
        parts = _indices(self.train, self.test, n_rows), np.arange(n_rows)[self.test]
        train, test = (np.bincount(rows, minlength=n_rows) * weights for rows in parts)
        return train, test


class Folds(NamedTuple):
    """The folds come in groups, each made when it is needed, which bounds their memory."""

    groups: Iterable[list[Fold]]
    n_folds: int
    total: BareMoments | None  # the moments of all the rows, if measuring the folds gave them


def of_parts(parts: Sequence[BareMoments], splits: Splits | None = None) -> Folds:
    """Add the parts up into folds, or with no splits hold out each in turn."""
    empty, n_parts = blank(parts[0].n_features, parts[0].n_targets), len(parts)

    def sum_of(indices: Rows) -> BareMoments:
        return reduce(merge, (parts[index] for index in np.arange(n_parts)[indices]), empty)

    if splits is None:
        return Folds([list(map(Fold, _each_held_out(parts, empty)))], n_parts, sum_of(slice(None)))
    pairs = ((sum_of(_indices(train, test, n_parts)), sum_of(test)) for train, test in splits)
    return Folds([list(map(Fold, pairs))], len(splits), sum_of(slice(None)))


def of_table(table: Table, splits: int | Splits, in_dual: bool, workers: Workers) -> Folds:
    if isinstance(splits, int):
        splits = [(None, rows) for rows in fold_slices(table.n_samples, splits)]
    folds, n_features = [Fold(None, table, *split) for split in splits], table.schema.n_features
    # A fold's moments, and the sums that make them, take about 2·D² values.
    most_values = max(MOST_FOLD_VALUES, min(table.pass_cost, table.n_samples * n_features))
    size = max(most_values // (2 * n_features**2), LEAST_FOLDS_HELD)
    if in_dual or not (_is_partition(splits, table.n_samples) and correlations_pay(table)):
        table.measure(workers, correlations=False)  # so that a bad value is named by its own row
        return Folds([folds], len(folds), None)

    def measured(group: list[Fold]) -> list[Fold]:
        others = blank(n_features, table.schema.n_targets)
        if len(group) < len(folds):
            weights = weights_of(table).copy()
            for fold in group:
                weights[fold.test] = 0
            others = table.with_weights(weights).measure(workers, correlations=True)
        parts = [part.bare for part in measure_parts(table, [fold.test for fold in group], workers)]
        pairs = zip(group, _each_held_out(parts, others), strict=True)
        return [fold._replace(moments=moments) for fold, moments in pairs]

    if len(folds) > size:
        groups = (measured(folds[first : first + size]) for first in range(0, len(folds), size))
        return Folds(groups, len(folds), table.measure(workers, correlations=True))
    folds = measured(folds)
    return Folds([folds], len(folds), merge(*folds[-1].moments or ()))


def _each_held_out(
    parts: Sequence[BareMoments], others: BareMoments
) -> Iterator[tuple[BareMoments, BareMoments]]:
    """Pair each part with the sum of the rest and the `others`: a prefix sum plus a suffix sum.

    That takes O(K) merges. Subtracting the part from the total would suffer cancellation.
    """
    empty = blank(others.n_features, others.n_targets)
    suffixes = list(accumulate(reversed(parts[1:]), merge, initial=empty))
    for part, prefix in zip(parts, accumulate(parts, merge, initial=others), strict=False):
        yield merge(prefix, suffixes.pop()), part


def fold_slices(n_samples: int, n_folds: int, start: int = 0) -> list[Rows]:
    """Return the rows of KFold's unshuffled folds, counted from row `start` and none before it."""
    if n_folds > n_samples:
        raise ValueError(f"cv asks for {n_folds} folds, but there are only {n_samples} sample(s).")
    size, n_larger = divmod(n_samples, n_folds)
    edges = (max(k * size + min(k, n_larger) - start, 0) for k in range(n_folds + 1))
    return list(starmap(slice, pairwise(edges)))


def measure_parts(table: Table, parts: Iterable[Rows], workers: Workers) -> list[LabelledMoments]:
    try:
        return [LabelledMoments.of(table.take(rows), workers) for rows in parts]
    except ValueError:
        table.measure(workers, correlations=False)  # which names a bad value by its own row
        raise


def splits_of(cv: Any, X: Any, y: Any, groups: Any, n_samples: int) -> Splits:
    """Ask a scikit-learn splitter for its indices, or check a list of them."""
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    every = np.arange(n_samples)
    splits: Splits = []
    for train, test in ((every[train], every[test]) for train, test in pairs):
        is_rest = _has_each_once([train, test], n_samples)
        splits.append((None if is_rest else train, test))
    if not splits:
        raise ValueError("cv gave no folds.")
    return splits


def splits_of_parts(cv: Any, groups: Any, n_parts: int) -> Splits:
    """Split parts as if each were one row, with no values."""
    try:
        return splits_of(cv, np.empty((n_parts, 0)), None, groups, n_parts)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"cv cannot split {n_parts} Moments, each of which counts as one sample: {error}"
        ) from error


def _indices(train: Array | None, test: Rows, n_samples: int) -> Array:
    return np.delete(np.arange(n_samples), test) if train is None else train


def _is_partition(splits: Splits, n_samples: int) -> bool:
    """Whether each row is held out once, and trained on in all the other folds."""
    trains, tests = zip(*splits, strict=True)
    is_each_once = isinstance(tests[0], slice) or _has_each_once(tests, n_samples)
    return is_each_once and all(train is None for train in trains)


def _has_each_once(parts: Sequence[Array], n_samples: int) -> bool:
    return bool((np.bincount(np.concatenate(parts), minlength=n_samples) == 1).all())
