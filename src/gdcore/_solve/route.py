"""Where the product C p comes from: the rows, the correlations or the dual."""

import math
from functools import cached_property

import numpy as np

from gdcore._base.arrays import Array
from gdcore._base.workers import Workers
from gdcore._kernels import simd
from gdcore._kernels.basis import Basis
from gdcore._kernels.gram import Gram
from gdcore._solve.costs import break_even_steps, gradients_fit, is_wide, rows_are_cheaper
from gdcore._solve.data import Data
from gdcore._solve.dual import Dual
from gdcore._solve.rows import RowGram
from gdcore._solve.stopping import Stopping
from gdcore._tables.dense import DenseTable


class Route:
    """The only part of a problem that changes while it is solved.

    A matrix makes each step cheap, but has to be measured. A run of unknown length steps on the
    rows until that has cost as much as the matrix, or until it expects to. As in the ski-rental
    problem (Karlin et al., 1988), that costs at most twice the best choice.

    `switch_if_it_pays` makes that move, once. On wide rows it sets `dual`, and otherwise it
    replaces `data` and `gram`. `on_columns` keeps its last result.
    """

    dual: Dual | None = None
    columns: Array = np.empty(0, np.intp)  # that `on_columns` was last given
    _narrow: "Route | None" = None

    def __init__(self, data: Data, workers: Workers) -> None:
        self.data, self.workers = data, workers
        table, has_matrix = data.table, data.moments.has_correlations
        if table is None or (has_matrix and not rows_are_cheaper(table)):
            self.gram, self.can_reorthogonalise = self._correlations(), True
        else:
            self.gram, self.can_reorthogonalise = self.row_gram, gradients_fit(table)
        self._break_even_steps = math.inf if has_matrix else break_even_steps(data.rows)

    @cached_property
    def row_gram(self) -> RowGram:
        return RowGram(self.data.rows, self.data.moments, self.workers)

    @cached_property
    def precise_gram(self) -> RowGram:
        return RowGram(self.data.rows, self.data.moments, self.workers, precise=True)

    def may_switch(self, can_use_dual: bool) -> bool:
        return self._break_even_steps < math.inf and (can_use_dual or not is_wide(self.data.rows))

    def switch_if_it_pays(self, expected_steps: float, most_steps: int) -> None:
        """Measure the matrix if a run expects enough more steps, or has taken that many."""
        if self._break_even_steps > min(most_steps, max(expected_steps, self.row_gram.n_products)):
            return
        table, self._break_even_steps = self.data.rows, math.inf
        if isinstance(table, DenseTable) and is_wide(table):
            self.dual = Dual(table, self.data.moments, self.workers)
        else:  # the means and deviations move only by rounding
            self.data = Data(table.measure(self.workers, correlations=True), table.schema, table)
            self.gram = self._correlations()

    def on_columns(self, columns: Array, stopping: Stopping) -> "Route":
        """Return the route for a copy of some of the features."""
        if self._narrow is None or columns is not self.columns:
            self.columns, self._narrow = columns, None  # which frees the old copy first
            data = Data.measure(self.data.rows.select(columns), stopping, self.workers)
            self._narrow = Route(data, self.workers)
        return self._narrow

    def new_basis(self) -> Basis:
        n_features = self.data.schema.n_features
        return simd.VectorBasis(n_features, self.workers.share, self.can_reorthogonalise)

    def _correlations(self) -> Gram:
        moments, error = self.data.moments, self.data.product_error
        return simd.packed_gram(moments.correlations, moments.n_features, error, self.workers.share)
