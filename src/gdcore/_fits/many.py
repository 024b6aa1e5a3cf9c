"""One compiled loop over the small fits of all groups, or of all windows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats
from gdcore._base.settings import Settings
from gdcore._base.workers import Workers, cut
from gdcore._kernels import simd
from gdcore._kernels.basis import Basis
from gdcore._kernels.conjugate import ActiveSetSteps, ConjugateSteps
from gdcore._kernels.descent import Descent
from gdcore._kernels.fixed import FixedSteps, ProximalSteps
from gdcore._kernels.gram import ROUNDING
from gdcore._kernels.keys import sort_by_code
from gdcore._kernels.penalty import Penalty
from gdcore._solve.stopping import Stopping
from gdcore._tables.gappy import GappyColumns

MOST_SMALL_FEATURES = 256
STACK_ALIGNMENT = 8  # threads split the groups at multiples of this, so each stack stays the same


class Results(NamedTuple):
    """An entry or a row for each fit. A delicate one has yet to be made, by the ordinary fit."""

    coef: Floats
    std_error: Floats
    intercept: Floats
    r_squared: Floats
    n_samples: Array
    is_delicate: Array
    # To predict with: all the coefficients, a centre, a null vector, and the bias at that centre.
    lines: Floats | None

    @classmethod
    def empty(cls, n_fits: int, n_features: int, has_lines: bool) -> "Results":
        coef, std_error = (np.empty((n_fits, n_features)) for _ in range(2))
        lines = np.full((n_fits, 3 * n_features + 1), np.nan) if has_lines else None
        counts, flags = np.zeros(n_fits, np.int64), np.zeros(n_fits, np.uint8)
        return cls(coef, std_error, np.empty(n_fits), np.empty(n_fits), counts, flags, lines)

    def erase(self, fits: int | Array) -> None:
        for values in self[:4]:
            values[fits] = np.nan


class RowOrder(NamedTuple):
    """Group g has the rows rows[starts[g]:starts[g + 1]]. With None, they are in order already."""

    rows: Array | None
    starts: Array

    @classmethod
    def of(cls, codes: Array, n_groups: int) -> "RowOrder":
        starts, places = sort_by_code(codes, n_groups)
        rows = np.empty(starts[-1] + 1, np.int32)  # the last takes those that have no group
        rows[places] = np.arange(len(codes), dtype=np.int32)
        return cls(rows[:-1], starts)

    def between(self, start: int, stop: int) -> slice | Array:
        return slice(start, stop) if self.rows is None else self.rows[start:stop]


class ManyFits:
    """Fills in the results. A `nullity` is that of all the rows together, or 0 if it is unknown."""

    def __init__(
        self, data: GappyColumns, settings: Settings, workers: Workers, results: Results
    ) -> None:
        self._data, self._settings, self._workers, self._results = data, settings, workers, results
        self._new_rows, self._stopping = data.running_rows(), Stopping.of(settings)
        self._n_features = data.schema.n_features
        self._size = simd.running_size(self._n_features + 1)

    def fit_groups(self, codes: Array, order: RowOrder | None, nullity: int) -> None:
        """Each task reads all the codes, and keeps moments for a range of the groups."""
        n_groups, n_values = len(self._results.coef), len(codes) * (self._n_features + 1)
        n_tasks = self._workers.count if n_values > tuning.VALUES_PER_PASS else 1
        most_values = max(n_values // (2 * n_tasks), tuning.MOST_VALUES_CONVERTED)
        size = min(-(-n_groups // n_tasks), most_values // self._size)
        size = (size // STACK_ALIGNMENT + 1) * STACK_ALIGNMENT
        rows, starts = order or (None, None)
        self._run(
            lambda fits, first, last: simd.fit_groups(fits, codes, starts, first, last),
            range(0, n_groups, size), rows, 1, nullity,
        )  # fmt: skip

    def fit_windows(self, order: RowOrder, window: int, min_rows: int, nullity: int) -> None:
        """A task first adds up the window's rows before its own."""
        n_rows, per_row = int(order.starts[-1]), tuning.SECONDS_PER_RUNNING_VALUE * self._size
        per_fit = tuning.ROWS_PER_SMALL_FIT * per_row
        self._run(
            lambda fits, first, last: simd.fit_windows(fits, order.starts, window, first, last),
            cut(n_rows, n_rows, per_fit, window * per_row) if n_rows else range(0),
            order.rows, min_rows, nullity,
        )  # fmt: skip

    def _run(
        self,
        loop: Callable[[simd.SmallFits, int, int], None],
        tasks: range,
        order: Array | None,
        min_rows: int,
        nullity: int,
    ) -> None:
        settings, stopping, workers = self._settings, self._stopping, self._workers
        is_smooth = not (settings.l1_penalty or settings.positive)
        runs_to_optimum = settings.runs_to_optimum
        is_staged = settings.learning_rate is None and not is_smooth  # by continuation
        is_stacked = runs_to_optimum and is_smooth and self._n_features <= tuning.MOST_STACKED
        # A longer run is left to the ordinary fit, which Ctrl-C can stop. So is one that stops
        # early on raw features, whose steps depend on how the problem is scaled.
        most_steps = min(stopping.most_steps, 10 * tuning.VALUES_PER_SLICE // (self._size + 100))
        most_steps *= settings.standardize or runs_to_optimum
        form = {
            "l1": settings.l1_penalty,
            "l2": settings.l2_penalty,
            "rate": 2 * (settings.learning_rate or 0),
            "tolerance": stopping.tolerance,
            "most_steps": most_steps,
            "has_all_steps": stopping.is_users_limit and most_steps == stopping.most_steps,
            "is_centred": settings.fit_intercept,
            "is_raw": not settings.standardize,
            "is_stacked": is_stacked,
            "has_errors": is_smooth and not settings.l2_penalty,
            "min_rows": min_rows,
            "rows_for_steps": 2 * self._n_features * (is_staged and not runs_to_optimum),
            "nullity": nullity,
        }

        epsilons = self._data.epsilons

        def work(first: int, last: int) -> bool:
            rows, size = self._new_rows(), self._n_features * (simd.lanes if is_stacked else 1)
            basis = simd.VectorBasis(size, Workers(1).share, True)
            steps, results = self._step_rule(size, basis), self._results
            fits = simd.SmallFits(
                rows, epsilons, form, steps, basis, order, results, workers.checkpoint
            )
            loop(fits, first, last)
            return rows.met_infinity

        if tasks and workers.reduce(work, tasks, max, stage="fits"):
            raise self._data.infinity()

    def _step_rule(self, size: int, basis: Basis) -> Descent:
        """Return the rule for problems of this size. The kernel gives it each one's numbers."""
        settings, zeros = self._settings, np.zeros(size)
        penalty = Penalty(size, settings.l1_penalty, 0, settings.positive)
        terms = zeros, 0.0, 0.0, penalty, 0.0
        if settings.learning_rate is None:
            rule = ActiveSetSteps if penalty.is_nonsmooth else ConjugateSteps
            return rule(*terms, zeros + 2 * ROUNDING, 0, False, basis)
        arguments = *terms, settings.learning_rate, self._stopping.when_settled
        return (
            ProximalSteps(*arguments, zeros + 1, zeros)
            if penalty.is_nonsmooth
            else FixedSteps(*arguments)
        )
