"""A generalised inverse of C in factored form, from which every covariance follows.

For mutually conjugate directions p that span the features, C⁻ = Σ p p' / (p·C p) (Hestenes and
Stiefel, 1952). Directions with no curvature span the null space of C, and a linear function of the
coefficients is estimable only if it is orthogonal to that.
"""

import math
from functools import partial, reduce

import numpy as np

from gdcore._base.arrays import Floats, divisor
from gdcore._base.tuning import MOST_VALUES_HELD
from gdcore._base.workers import Workers
from gdcore._inference.algebra import correlations_of, normalised, orthonormalised
from gdcore._kernels import simd
from gdcore._kernels.gram import BELIEVED_ROUNDINGS, COLLINEAR_ROUNDINGS, ROUNDING, norm
from gdcore._kernels.moments import merge
from gdcore._solve.quadratic import Quadratic
from gdcore._tables.dense import DenseTable
from gdcore._tables.linear import Linear, lengths, times
from gdcore._tables.schema import Schema
from gdcore._tables.table import Table, runs_of

# A function is estimable if it changes along a null vector by no more than that vector's own error,
# which is at most this part of its size, or this many times the features' rounding along it.
NULL_NOISE, NULL_ROUNDINGS = 1e-7, 10
# A fit has followed a direction if more than this part of its weights lies along it.
FOLLOWED = 1e-2
# A slope along a null vector is real if it is over this many times the gradient's rounding.
REAL_SLOPE = 16
# A direction that is evaluated on a row may be wrong by this part of its length.
EVALUATION_ROUNDING = 8 * ROUNDING
# A run has reached the optimum if its predictions are this near to it, in parts of std(y).
AT_OPTIMUM = 1e-8


class Basis:
    """Directions with p·C p = 1 and null vectors, as rows, on the features divided by `scale`.

    They come from the moments. Given the `table`, they are measured on its rows again, which
    resolves twice as many digits. `error` is the part by which rounding may change a standard
    error, and `weakest` the direction that it is worst along.
    """

    def __init__(self, problem: Quadratic, table: Table | None = None) -> None:
        moments, flat = problem.data.moments, BELIEVED_ROUNDINGS * problem.data.product_error
        mean, remainder, std = moments.feature_marginals()
        # A constant feature is a null vector of its own, in whatever units.
        self.scale = np.where(std > 0, std, np.abs(mean) + (mean == 0))
        rounding = COLLINEAR_ROUNDINGS * moments.rounding(std)
        rows, variances, is_null = simd.conjugate_directions(moments.correlations, rounding, flat)
        rows /= np.sqrt(np.where(is_null, 1, variances))[:, np.newaxis]
        self.is_remeasured = table is not None
        if table is not None:
            standardised = Linear(mean, remainder, std, 1 / divisor(std), 0)
            gram = partial(_covariances, table, standardised, problem.route.workers)
            floors = np.maximum(rounding, EVALUATION_ROUNDING)
            rows, is_null = orthonormalised(rows, gram, lambda rows: lengths(rows * floors))
        self._directions, self._null = rows[~is_null], normalised(rows[is_null])
        power = 1 if self.is_remeasured else 2  # of the condition number, in an error
        self._noise = np.maximum(
            NULL_ROUNDINGS / COLLINEAR_ROUNDINGS * lengths(self._null * rounding),
            min(flat * lengths(self._directions).max(initial=1) ** power, NULL_NOISE),
        )
        self.n_centred, self.has_constant = len(self._directions), problem.settings.fit_intercept
        judged = self._directions if self.has_constant else self._uncentre(mean / self.scale)
        self.rank = len(self._directions)

        # This is the same for any usual number of chunks, so that they cannot decide a refusal.
        self.error = ROUNDING * math.sqrt(max(4 * (moments.n_features + 4), moments.n_merges / 16))
        sizes, rounded = lengths(judged), lengths(judged * rounding)
        self.error *= sizes.max(initial=1) ** power
        if norm(rounded) >= 1:  # some mix of them may be rounding, which the fit has left out
            self.error, sizes = math.inf, rounded
        self.weakest = judged[sizes.argmax()] if len(judged) else np.ones(len(std))

    def _uncentre(self, means: Floats) -> Floats:
        """Go from the correlations to C + means·means', for a model without an intercept.

        Return the directions whose accuracy rests on the correlations.
        """
        centred, along = self._directions, times(self._directions, means)
        totals = times(self._null, means)  # the constant that each null vector's features add up to
        totals[np.abs(totals) <= self._noise * norm(means)] = 0
        if totals.any():  # that constant stands in for the intercept
            self.has_constant, first = True, np.abs(totals).argmax()
            constant = self._null[first] / totals[first]
            self._directions = np.vstack([centred - _scaled_copies(along, constant), constant])
            null = self._null - _scaled_copies(totals, constant)
            self._null = normalised(np.delete(null, first, axis=0))
            self._noise = np.delete(np.maximum(self._noise, self._noise[first]), first)
            return np.vstack([centred, constant])
        # In these directions the matrix is I + a a'. Multiply them by its inverse square root.
        root, mean_direction = math.hypot(1, norm(along)), times(centred.T, along)
        self._directions = centred - _scaled_copies(along / root / (root + 1), mean_direction)
        self._null -= _scaled_copies(times(self._null, means) / root / root, mean_direction)
        return self._directions

    @property
    def vectors(self) -> Floats:
        """The directions and then the null vectors, as coefficients in the data's units.

        Each null vector is divided by its error, so a function of size 1 that changes by over 1
        along it is not estimable.
        """
        null = self._null / self._noise[:, np.newaxis]
        vectors: Floats = np.concatenate([self._directions, null]) / self.scale
        return vectors

    def optimum(self, problem: Quadratic) -> Floats:
        """Return how far the least-squares fit goes along each direction, in the problem's unit."""
        return -times(self._on_features_of(problem), problem.first_gradient())

    def real_difference(
        self, problem: Quadratic, weights: Floats, is_doubtful: bool
    ) -> Floats | None:
        """Return a null vector that may not be one: the fit followed it, or y slopes along it.

        Any may be real if the fit `is_doubtful`, having said that it could not locate the optimum.
        """
        if not len(self._null):
            return None
        null = normalised(self._null * (problem.scaling.scale / self.scale))
        slopes = times(null, problem.first_gradient() + problem.times(weights))
        noise = REAL_SLOPE * problem.data.product_error * (problem.size + norm(weights))
        is_real = np.abs(slopes) > noise + times(np.abs(null), problem.rounding) * problem.size
        is_real |= np.abs(times(null, weights)) > FOLLOWED * norm(weights)
        return self._null[is_real.argmax()] if is_real.any() or is_doubtful else None

    def is_at_optimum(self, problem: Quadratic, weights: Floats, bias: float) -> bool:
        """Whether some weights and a bias, in the problem's unit, predict as the optimum does."""
        directions = self._on_features_of(problem)
        gradient = problem.first_gradient() + problem.times(weights)
        noise = 2 * problem.data.product_error * (problem.size + norm(weights))
        gap = max(norm(times(directions, gradient)) - noise * norm(directions.ravel()), 0)
        allowed = AT_OPTIMUM * problem.size + 4 * ROUNDING * abs(problem.target_mean)
        return math.hypot(gap, bias - problem.target_mean) <= allowed

    def _on_features_of(self, problem: Quadratic) -> Floats:
        return self._directions * (problem.scaling.scale / self.scale)


def evaluated(table: Table, functions: Linear, workers: Workers) -> DenseTable:
    """Return the table whose features are the values of some functions."""
    values = table.predict(functions.predictor(), workers)
    return DenseTable([values], Schema(values.shape[1]), table.targets, table.sample_weight)


def _covariances(table: Table, standardised: Linear, workers: Workers, rows: Floats) -> Floats:
    """Measure the covariances of the rows' coordinates along some directions."""
    functions = standardised._replace(coef=rows * standardised.coef, bias=np.zeros(len(rows)))
    runs = runs_of(None, table.n_samples, MOST_VALUES_HELD // len(rows) + len(rows))
    parts = (evaluated(table.take(run), functions, workers) for run in runs)
    moments = reduce(merge, (part.measure(workers, correlations=True) for part in parts))
    std = moments.feature_marginals()[2]
    return correlations_of(moments) * std * std[:, np.newaxis]


def _scaled_copies(factors: Floats, vector: Floats) -> Floats:
    """Return a row for each factor: the vector times that."""
    return factors[:, np.newaxis] * vector
