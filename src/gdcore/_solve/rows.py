"""The product C p straight from the rows, with no matrix."""

import numpy as np

from gdcore._base.arrays import Floats, divisor, power_of_two
from gdcore._base.workers import Workers
from gdcore._kernels import simd
from gdcore._kernels.gram import PythonGram
from gdcore._kernels.moments import BareMoments
from gdcore._tables.table import Residual, Table


class RowGram(PythonGram):
    """C p, and exact losses, from one fused pass over the rows each.

    `precise` products keep long steps along thin directions from drifting into the null space.
    """

    def __init__(
        self, table: Table, moments: BareMoments, workers: Workers, precise: bool = False
    ) -> None:
        super().__init__(table.schema.n_features, table.pass_cost)
        self._table, self._workers, self._moments = table, workers, moments
        self._mean, self._remainder, std = moments.feature_marginals()
        self._std = divisor(std)
        self._precise, self.n_products = precise, 0

    def apply(self, direction: Floats, product_out: Floats) -> float:
        """Write C p and return p·C p, which as a sum of squares cannot cancel."""
        self.n_products += 1
        # In the data's own units, a very short or very long p could leave a double's range.
        scale = power_of_two(max(direction.max(), -direction.min()))
        product, variance = self.evaluate(direction / scale, 0, 0.0, self._precise)
        np.multiply(product, scale, out=product_out)
        return variance * scale * scale

    def evaluate(
        self, weights: Floats, target: int, target_factor: float, precise: bool = False
    ) -> tuple[Floats, float]:
        """Return Z'r / N and the mean of r², where r = Z w + target_factor · (y - mean(y))."""
        target_mean, target_remainder, _ = self._moments.target(target)
        bias = -target_factor * target_remainder
        predictor = simd.Predictor(
            self._mean, self._remainder, weights / self._std, bias, self._std
        )
        residual = Residual(predictor, target, target_mean, target_factor, self._moments.weight)
        products, mean, squares = self._table.gradient(residual, self._workers, precise=precise)
        products -= self._remainder * mean
        products /= self._std
        return products, squares
