"""The N x N products of a dense table's rows with each other."""

import numpy as np

from gdcore import _tuning as tuning
from gdcore._data.arrays import Array, Floats, divisor, is_readable, minus
from gdcore._data.dense import DenseTable
from gdcore._data.table import Source
from gdcore._kernels import simd
from gdcore._kernels.block import Block
from gdcore._kernels.moments import BareMoments
from gdcore._workers import Workers, cut


def row_products(
    table: DenseTable, moments: BareMoments, roots: Floats, workers: Workers
) -> BareMoments:
    """Return K = R Z Z' R as the correlations of some moments, where R holds the `roots`."""
    mean, remainder, std = moments.feature_marginals()
    factors, first = 1 / divisor(std), table.features[0]
    in_place = is_readable(first) and first[:].ndim == 2
    most_values = tuning.MOST_VALUES_IN_PLACE if in_place else tuning.MOST_VALUES_CONVERTED
    step = max(most_values // table.n_samples, tuning.LEAST_TRANSPOSED_FEATURES)

    def add_up(start: int, stop: int) -> BareMoments:
        products = None
        for j in range(start, stop, step):
            span = slice(j, min(j + step, stop))
            features, shifts = _transposed(table.features, span, mean[span])
            block, offsets = Block([features], []), -remainder[span] * factors[span]
            products = products or simd.RowProducts(block, 1.0)
            products.add(
                block, np.column_stack([shifts, factors[span], offsets]), workers.checkpoint
            )
        assert products is not None
        return products.as_correlations(roots)

    def combine(done: BareMoments, more: BareMoments) -> BareMoments:
        np.add(done.values, more.values, out=done.values)
        return done

    entries = len(roots) ** 2
    starts = cut(
        len(std),
        len(std),
        tuning.SECONDS_PER_PRODUCT * entries,
        tuning.SECONDS_PER_MERGED_ENTRY * entries,
    )
    return workers.reduce(add_up, starts, combine)


def _transposed(sources: list[Source], span: slice, mean: Floats) -> tuple[Array, Floats]:
    """Return some features as rows, and what is still to be subtracted from each."""
    if isinstance(matrix := sources[0], np.ndarray) and matrix.ndim == 2:
        features = matrix[:, span]
        return (features.T, mean) if is_readable(features) else (minus(features, mean).T, 0 * mean)
    columns = zip(sources[span], mean, strict=True)
    return np.array([minus(column[:], shift) for column, shift in columns]), 0 * mean
