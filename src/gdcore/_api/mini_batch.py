"""train_mini_batch: one feature, mini-batch gradient descent."""

import math
from typing import Any

import numpy as np

from gdcore._base.errors import ConvergenceWarning, warn
from gdcore._base.settings import above_zero, count, thread_count
from gdcore._fits.one_feature import BLOCK_SAMPLES, contiguous, fold_in_blocks, literal_loop
from gdcore._inputs.arguments import as_column
from gdcore._inputs.dask_order import in_memory
from gdcore._inputs.row_order import check_row_labels
from gdcore._kernels.mini_batch import EpochMap
from gdcore._solve.verdict import ended_bouncing, ended_rising, ended_worse, overflowed, with_noise
from gdcore._tables.dense import DenseTable
from gdcore._tables.schema import Schema


def train_mini_batch(
    xs: Any,
    ys: Any,
    batch_size: int,
    learning_rate: float,
    epochs: int,
    *,
    n_threads: int | None = None,
) -> list[float]:
    """Train y = w·x + b on the mean squared error from w = b = 0, and return [w, b].

    Each epoch takes the samples in order, in batches of `batch_size`; the last may be smaller.
    A batch of n samples, with error_i = w·x_i + b - y_i, makes the update

        w -= learning_rate · (2/n) · Σ error_i·x_i
        b -= learning_rate · (2/n) · Σ error_i

    Raises DivergenceError on overflow, and warns if the error ends up rising or bouncing.

    >>> [round(value, 10) for value in train_mini_batch([1, 2, 3], [2, 4, 6], 2, 0.1, 1)]
    [2.44, 1.08]
    """
    batch_size, epochs = count(batch_size, "batch_size", 1), count(epochs, "epochs", 0)
    learning_rate, n_threads = above_zero(learning_rate, "learning_rate"), thread_count(n_threads)
    if not (type(xs) is type(ys) is np.ndarray):
        xs, ys = in_memory(xs, "xs", ys), in_memory(ys, "ys", xs)
        check_row_labels({"xs": xs, "ys": ys})
    xs, ys = as_column(xs, "xs"), as_column(ys, "ys")
    n_samples = len(xs)
    if n_samples != len(ys) or n_samples == 0:
        raise ValueError(
            f"xs and ys must be equally long and not empty: xs has {n_samples} values, "
            f"ys has {len(ys)}."
        )
    if epochs >> 63:
        raise ValueError(f"epochs must be less than 2**63: got {epochs}.")
    if batch_size > n_samples:
        batch_size = n_samples

    if n_samples <= BLOCK_SAMPLES:
        xs, ys = contiguous(xs[:]), contiguous(ys[:])
        epoch = EpochMap(batch_size, learning_rate)
        epoch.feed(xs, ys, True)
    else:
        epoch = fold_in_blocks(xs, ys, batch_size, learning_rate, n_threads)
    if not epoch.finite:
        DenseTable([xs], Schema(1), [ys], labels=("xs", "ys")).check(0, n_samples)

    # An epoch is an affine map of (w, b). Where its power cannot be trusted, run the plain loop.
    w_and_b = epoch.repeat(epochs) or literal_loop(xs, ys, batch_size, learning_rate, epochs)
    if epoch.is_worse(*w_and_b):
        if not all(map(math.isfinite, w_and_b)):
            raise overflowed(epoch.largest_curvature)
        curvature = with_noise(epoch.largest_curvature, learning_rate)
        warn(ConvergenceWarning(ended_worse(curvature)))
    elif epochs and epoch.is_unstable():
        if epoch.is_rising(*w_and_b):
            warn(ConvergenceWarning(ended_rising(epoch.largest_curvature)))
        elif epoch.is_bouncing(*w_and_b):
            warn(ConvergenceWarning(ended_bouncing(epoch.largest_curvature)))
    return w_and_b
