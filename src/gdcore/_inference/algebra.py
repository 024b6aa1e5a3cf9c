"""The little matrix algebra that standard errors need, on gdcore's own kernels."""

from collections.abc import Callable

import numpy as np

from gdcore._base.arrays import Array, Floats, divisor
from gdcore._kernels import simd
from gdcore._kernels.gram import BELIEVED_ROUNDINGS, ROUNDING
from gdcore._kernels.moments import BareMoments
from gdcore._tables.linear import lengths, products, times

# A round of orthonormalisation gains about seven digits. It is the last if it amplified rounding
# errors by less than this.
MOST_ROUNDS, LAST_AMPLIFICATION = 8, 1e3


def normalised(rows: Floats) -> Floats:
    return rows / divisor(lengths(rows))[:, np.newaxis]


def congruent(rows: Floats, middle: Floats | None) -> Floats:
    """Return A M A', where M is symmetric and None stands for the identity."""
    return products(rows if middle is None else products(rows, middle), rows)


def correlations_of(moments: BareMoments) -> Floats:
    """Return the features' whole matrix."""
    n = moments.n_features
    matrix, is_lower = np.zeros((n, n)), np.tri(n, dtype=bool)
    matrix[is_lower] = matrix.T[is_lower] = moments.correlations[: n * (n + 1) // 2]
    return matrix


def orthonormalised(
    rows: Floats, gram: Callable[[Floats], Floats], floors: Callable[[Floats], Floats]
) -> tuple[Floats, Array]:
    """Make vectors orthonormal under some inner product, and flag those that become null.

    `gram` gives the inner products of some vectors, and `floors` the length under which each is
    only rounding. Conjugation squares the condition number, so as in CholeskyQR2 (Fukaya et al.,
    2014) it is repeated on fresh inner products. Vectors that merely looked null go along.
    """
    n = len(rows)
    is_lower, flat = np.tri(n, dtype=bool), BELIEVED_ROUNDINGS * 2 * ROUNDING * (n + 4) ** 0.5
    for _ in range(MOST_ROUNDS):
        matrix = gram(rows)
        sizes = np.sqrt(np.maximum(matrix.diagonal(), 0))
        is_null = sizes <= floors(rows)
        divisors = np.where(is_null, np.inf, sizes)[:, np.newaxis]
        lower = (matrix / divisors / divisors.T)[is_lower]
        mixes, variances, looks_null = simd.conjugate_directions(lower, np.zeros(n), flat)
        rows = products(mixes, (rows / np.where(np.isinf(divisors), 1, divisors)).T)
        is_accurate = times(mixes, mixes) < LAST_AMPLIFICATION * variances
        if (is_null | (is_accurate & ~looks_null)).all():
            return rows / np.sqrt(np.where(is_null, 1, variances))[:, np.newaxis], is_null
    raise ValueError("The terms are so nearly collinear that doubles cannot tell them apart.")
