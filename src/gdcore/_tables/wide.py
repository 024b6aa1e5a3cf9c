"""The N x N Gram matrix of a dense table's rows, for solving wide problems in the dual."""

from operator import iadd

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats, divisor
from gdcore._base.workers import Workers, cut
from gdcore._kernels import simd
from gdcore._kernels.block import Block
from gdcore._kernels.moments import BareMoments
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import is_readable, minus
from gdcore._tables.table import Source


def row_products(
    table: DenseTable, moments: BareMoments, is_needed: Array, workers: Workers
) -> Floats:
    """Return the packed lower triangle of Z Z' for standardised Z, or 0 for rows not needed."""
    mean, remainder, std = moments.feature_marginals()
    factors, first = 1 / divisor(std), table.features[0]
    in_place = is_readable(first) and first[:].ndim == 2
    most_values = tuning.MOST_VALUES_IN_PLACE if in_place else tuning.MOST_VALUES_CONVERTED
    step = max(most_values // table.n_samples, tuning.LEAST_TRANSPOSED_FEATURES)

    def add_up(start: int, stop: int) -> Floats:
        products = None
        for j in range(start, stop, step):
            span = slice(j, min(j + step, stop))
            features, shifts = _transposed(table.features, span, mean[span])
            block, offsets = Block([features], []), -remainder[span] * factors[span]
            products = products or simd.RowProducts(block, 1.0)
            scaling = np.column_stack([shifts, factors[span], offsets])
            products.add(block, scaling, workers.checkpoint)
        assert products is not None
        return products.lower_triangle(is_needed)

    entries = table.n_samples**2
    costs = tuning.SECONDS_PER_PRODUCT * entries, tuning.SECONDS_PER_MERGED_ENTRY * entries
    return workers.reduce(add_up, cut(len(std), len(std), *costs), iadd)


def _transposed(sources: list[Source], span: slice, mean: Floats) -> tuple[Array, Floats]:
    """Return some features as rows, and what is still to be subtracted from each."""
    if isinstance(matrix := sources[0], np.ndarray) and matrix.ndim == 2:
        features = matrix[:, span]
        return (features.T, mean) if is_readable(features) else (minus(features, mean).T, 0 * mean)
    columns = zip(sources[span], mean, strict=True)
    return np.array([minus(column[:], shift) for column, shift in columns]), 0 * mean
