"""How well some linear functions fit some rows, from the rows or from their moments."""

import math

import numpy as np

from gdcore._base.arrays import Floats, power_of_two
from gdcore._base.tuning import MOST_VALUES_HELD
from gdcore._base.workers import Workers
from gdcore._kernels import simd
from gdcore._kernels.moments import BareMoments
from gdcore._solve.run import LOSS_ROUNDING
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import minus
from gdcore._tables.linear import Linear
from gdcore._tables.schema import Schema
from gdcore._tables.table import Table, runs_of, target_column

# A score from moments is refused if rounding may change it by this much.
SCORE_ACCURACY = 1e-6


def residual_moments(table: Table, predictions: Floats, workers: Workers) -> BareMoments:
    """Measure each target's residuals, as features, beside the targets: all that a score needs."""
    n_targets = table.schema.n_targets
    residuals = predictions.reshape(table.n_samples, n_targets)
    pieces = np.split(residuals, len(table.targets), axis=1)
    for piece, source in zip(pieces, table.targets, strict=True):
        piece[:] = minus(source[:].reshape(piece.shape), piece)
    schema = Schema(n_targets, None, n_targets)
    pairs = DenseTable([residuals], schema, table.targets, table.sample_weight, labels=("y", "y"))
    return pairs.measure(workers, correlations=False)


def errors_on_moments(
    moments: BareMoments, target: int, functions: Linear, unit: float = 1.0
) -> tuple[Floats, Floats]:
    """Return k functions' mean squared errors in `unit`², and how far rounding may move each."""
    _check_has_weight(moments)
    centre, remainder, _, coef, bias = functions
    mean, own_remainder, std = moments.feature_marginals()
    target_mean, target_remainder, target_std = moments.target(target)
    target_std /= unit
    weights, shift = coef * std / unit, (mean - centre) + (own_remainder - remainder)
    mean_error = (bias - target_mean) - target_remainder + (coef * shift).sum(axis=1)
    covariance = (weights * moments.with_target(target)).sum(axis=1) * target_std
    gram = simd.packed_gram(moments.correlations, moments.n_features, 0)
    variance = target_std**2 - 2 * covariance + gram.variances(weights)
    cancelled = target_std**2 + np.square(weights).sum(axis=1)
    return np.maximum(variance, 0) + (mean_error / unit) ** 2, LOSS_ROUNDING * cancelled


def errors_on_rows(table: Table, target: int, functions: Linear, workers: Workers) -> Floats:
    """Return k functions' mean squared errors on a target."""
    y, errors = target_column(table, target)[:, np.newaxis], []
    for some in runs_of(None, len(functions.bias), MOST_VALUES_HELD // (table.n_samples + 1) + 1):
        residuals = minus(y, table.predict(functions.part(some).predictor(), workers))
        pairs = DenseTable([residuals], Schema(residuals.shape[1]), [y], table.sample_weight)
        _check_has_weight(moments := pairs.measure(workers, correlations=False))
        mean_error, _, spread = moments.feature_marginals()
        errors.append(mean_error**2 + spread**2)
    return np.concatenate(errors)


def _check_has_weight(moments: BareMoments) -> None:
    if moments.weight == 0:
        raise ValueError("There is nothing to score: there are no rows, or all weights are zero.")


def r_squared(residuals: BareMoments) -> float:
    """The targets' average of 1 - mean(residual²) / var(y)."""
    _check_has_weight(residuals)
    mean, _, std = residuals.marginals
    errors, spreads = np.hypot(mean, std)[: residuals.n_features], std[residuals.n_features :]
    return math.fsum(map(_r_squared_of, errors.tolist(), spreads.tolist())) / len(errors)


def r_squared_on_moments(moments: BareMoments, linear: Linear) -> float:
    bias = np.atleast_1d(linear.predictor().bias)  # with the remainders, as `predict` has it
    coef = np.atleast_2d(linear.coef)
    functions = Linear(linear.centre, 0 * linear.centre, linear.scale, coef, bias)
    scores = []
    for target in range(moments.n_targets):
        mean, _, std = moments.target(target)
        unit, own = power_of_two(std or abs(mean)), functions.part(slice(target, target + 1))
        (error,), (rounding,) = errors_on_moments(moments, target, own, unit)
        if rounding > SCORE_ACCURACY * max(error, 1):
            raise ValueError(
                "The features are so nearly collinear that their moments cannot resolve the score. "
                "Use `score` on the rows."
            )
        scores.append(_r_squared_of(math.sqrt(error), std / unit))
    return math.fsum(scores) / len(scores)


def _r_squared_of(error: float, spread: float) -> float:
    """R² from two root mean squares. For a constant y it is 1 if the fit is perfect, else 0."""
    if spread == 0:
        return float(error == 0)
    return 1 - (error / spread) * (error / spread)
