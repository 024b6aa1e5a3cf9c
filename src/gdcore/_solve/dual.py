"""Wide rows as an N x N problem, on which steps cost N² and not N·D."""

import numpy as np

from gdcore._base.arrays import Array, Floats, divisor
from gdcore._base.workers import Workers
from gdcore._kernels import simd
from gdcore._kernels.gram import ROUNDING, ScaledGram, unpacked_rows
from gdcore._kernels.moments import BareMoments
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import minus
from gdcore._tables.table import target_column, weights_of
from gdcore._tables.wide import row_products

NO_ROWS = np.empty(0, np.intp)


class Dual:
    """`gram` is K = R Z Z' R, for standardised rows Z.

    R holds the `roots` of the rows' shares of the weight. The rows that are `held_out`, to be
    predicted, have their rows of Z Z' in `held_out_products`.
    """

    def __init__(
        self,
        table: DenseTable,
        moments: BareMoments,
        workers: Workers,
        held_out: Array = NO_ROWS,
    ) -> None:
        self.table, self.moments, self.workers, self.held_out = table, moments, workers, held_out
        self.roots = np.sqrt(weights_of(table) / moments.weight)
        # An entry of K sums D products, of size 1 / N each, and a product sums N entries.
        self.rounding = 2 * ROUNDING * moments.n_features / table.n_samples**0.5
        is_needed = self.roots > 0
        is_needed[held_out] = True
        lower = row_products(table, moments, is_needed, workers)
        self.held_out_products = unpacked_rows(lower, table.n_samples, held_out)
        products = simd.packed_gram(lower, table.n_samples, self.rounding, workers.share)
        self.gram = ScaledGram(products, self.roots)

    def centred(self, target: int) -> Floats:
        mean, remainder, _ = self.moments.target(target)
        return minus(target_column(self.table, target), np.array(mean)) - remainder

    def targets(self, target: int, unit: float) -> Floats:
        """Return R y, centred and in `unit`."""
        return np.where(self.roots > 0, self.centred(target), 0) / unit * self.roots

    def weights(self, coefficients: Floats) -> Floats:
        """Return Z'a, from one pass."""
        mean, remainder, std = self.moments.feature_marginals()
        # The pass multiplies each row by its share of the weight, which is its root squared.
        values, weight = coefficients / divisor(self.roots), self.moments.weight
        products, total = self.table.correlate(values, mean, weight, self.workers, precise=False)
        return (products - remainder * total) / divisor(std)
