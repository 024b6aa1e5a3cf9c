"""Absorbing fixed effects: what is left of each column once they are fitted to it.

By the Frisch-Waugh-Lovell theorem, a fit on those remainders has the slopes and the residuals of
the fit with an indicator for every level. The factor with the most levels goes exactly, by its
groups' means. The other factors' effects solve the Schur complement of that, by conjugate gradients
with Jacobi's preconditioner.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from operator import iadd
from typing import NamedTuple

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats, divisor
from gdcore._base.workers import Workers, cut
from gdcore._kernels import simd
from gdcore._kernels.gram import ROUNDING
from gdcore._kernels.keys import count_components, find_singletons, sort_by_code
from gdcore._kernels.lists import LONG
from gdcore._kernels.moments import BareMoments
from gdcore._solve.data import Data
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import minus
from gdcore._tables.keys import Keys, placed
from gdcore._tables.table import Table, runs_of, target_column, weights_of

WIDTH = 8  # columns that are worked on side by side: the kernel's PADDING
# Steps end when the preconditioned gradient is this part of what is left of the column.
SETTLED_GRADIENT = 1e-12
# The Schur complement is singular, and steps would diverge on the products' rounding errors. So a
# round ends at this part of its first gradient, or at a direction of this curvature.
ROUND_REDUCTION, FLAT = 1e-9, 1e-14
# They only estimate the least curvature, which turns that into an error. This allows for the rest.
ERROR_MARGIN = 100
MOST_ROUNDS, MOST_STEPS = 6, 100_000
# A column that is left with no more than this many times its error is explained by the effects.
EXPLAINED = 4
# Squares of values between 2 to the minus and plus this are safe to sum.
MOST_EXPONENT = 300
# The remainders are dense, even where the features are not. This many take 16 GB.
MOST_VALUES = 2_000_000_000


class Absorbed(NamedTuple):
    data: Data  # the remainders, whose rows are sorted by one factor
    places: Array  # where each of the table's rows went
    target_std: float  # before the effects were removed


def singletons(factors: Sequence[Keys]) -> Array:
    """Flag the rows that their own effects fit exactly, and that so say nothing about the rest."""
    levels = np.array([keys.codes + first for keys, first in _numbered(factors)])
    return find_singletons(levels, sum(keys.n_levels for keys in factors))


def count_effects(factors: Sequence[Keys]) -> int:
    """Return the rank of the factors' indicators: exactly for two, and an upper bound for more.

    A factor adds its levels, less the connected parts that it forms with an earlier one.
    """
    rank = 0
    for k, keys in enumerate(factors):
        own = keys.codes, keys.n_levels
        parts = (count_components(each.codes, each.n_levels, *own) for each in factors[:k])
        rank += keys.n_levels - max(parts, default=0)
    return rank


def absorb(
    table: Table, before: BareMoments, factors: Sequence[Keys], workers: Workers
) -> Absorbed:
    """Remove the effects from the features and from y. `before` has their means and deviations."""
    n_rows, n_features = table.n_samples, table.schema.n_features
    if n_rows * n_features > MOST_VALUES:
        raise ValueError(
            f"absorb takes at most {MOST_VALUES:,} values, with a feature for each level of a "
            f"category: X has {n_rows:,} x {n_features:,}. Absorb the large categories too."
        )
    largest, *others = sorted(factors, key=lambda keys: -keys.n_levels)
    starts, places = sort_by_code(largest.codes, largest.n_levels)
    mean, _, std = before.marginals
    values = placed(table, places, mean, workers)
    if abs(mean[-1]) >= LONG:  # as a double, an integer would have lost its low digits
        values[places, -1] = minus(target_column(table, 0), mean[-1:])
    # Columns whose squares could leave a double's range are scaled meanwhile.
    units = np.where((std > 0) & (np.abs(np.frexp(std)[1]) > MOST_EXPONENT), std, 1)
    if is_scaled := (units != 1).any():
        values /= units
    levels = np.empty((n_rows, len(others)), np.int32)
    for column, (keys, first) in zip(levels.T, _numbered(others), strict=True):
        column[places] = keys.codes + first
    weights, shares = None, np.broadcast_to(1 / n_rows, n_rows)
    if table.sample_weight is not None:
        weights = in_places(weights_of(table), places)
        shares = weights / before.weight

    effects = _Effects(starts, levels, sum(keys.n_levels for keys in others), shares, workers)
    stored = np.append(before.rounding(std[:-1]), 2 * ROUNDING)
    errors = np.empty(n_features + 1)  # as parts of what is left
    for run in runs_of(None, n_features + 1, WIDTH):
        left, error = effects.remove(values[:, run], (std / units)[run])
        errors[run] = (error + (stored[run] + 4 * ROUNDING) * (std / units)[run]) / divisor(left)
    values[:, EXPLAINED * errors >= 1] = 0
    if is_scaled:
        values *= units
    remainders = DenseTable([values[:, :-1]], table.schema, [values[:, -1]], weights)
    moments = remainders.measure(workers, correlations=True).with_epsilons(errors[:-1])
    return Absorbed(Data(moments, table.schema, remainders), places, float(std[-1]))


def in_places(values: Array, places: Array) -> Array:
    moved = np.empty_like(values)
    moved[places] = values
    return moved


class _Effects:
    """The effects of the factors other than the largest, on rows that are sorted by that."""

    def __init__(
        self, starts: Array, levels: Array, n_levels: int, shares: Floats, workers: Workers
    ) -> None:
        self._rows, self._workers = simd.GroupedRows(starts, levels, n_levels, shares), workers
        self._diagonal = self._rows.diagonal()[:, np.newaxis] if n_levels else np.empty((0, 1))
        n_groups = len(starts) - 1
        group_cost = tuning.SECONDS_PER_SWEPT_ROW * len(levels) / n_groups
        block_cost = tuning.SECONDS_PER_MERGED_ENTRY * n_levels * WIDTH
        self._blocks = cut(n_groups, n_groups, group_cost, block_cost)

    def remove(self, values: Floats, std: Floats) -> tuple[Floats, Floats]:
        """Remove all effects from some columns, in place, with iterative refinement.

        Return the root mean square of what is left of each, and of its error.
        """
        effects, curvature = np.zeros((len(self._diagonal), WIDTH)), math.inf
        for _ in range(MOST_ROUNDS):
            sums = self._sweep(values, effects)
            left = np.sqrt(sums[-1])
            goal = np.maximum(
                SETTLED_GRADIENT * left, ROUNDING * np.pad(std, (0, WIDTH - len(std)))
            )
            effects, least = self._solve(sums[:-1], goal)
            if not effects.any():
                error = ERROR_MARGIN * goal / math.sqrt(curvature)
                return left[: len(std)], error[: len(std)]
            curvature = min(curvature, least)
        raise _not_converged()

    def _solve(self, gradient: Floats, goal: Floats) -> tuple[Floats, float]:
        """Take conjugate steps in every column at once. Also return the least curvature met."""
        effects, direction = np.zeros_like(gradient), np.zeros_like(gradient)
        inverse, last_square, drop = (
            1 / divisor(self._diagonal),
            np.full(WIDTH, np.inf),
            np.zeros(WIDTH),
        )
        least = np.maximum(goal**2, ROUND_REDUCTION**2 * _products(gradient, gradient * inverse))
        for step in range(MOST_STEPS):
            scaled = gradient * inverse
            square = _products(gradient, scaled)
            if not (is_active := square > least).any():
                curvatures = drop / divisor(_products(self._diagonal * effects, effects))
                return effects, float(curvatures.min(initial=1, where=curvatures > 0))
            direction = (scaled + square / last_square * direction) * is_active
            product = -self._sweep(None, direction)[:-1]
            variance = _products(direction, product)
            least[variance <= FLAT * _products(self._diagonal * direction, direction)] = np.inf
            length = square / divisor(variance * (least < np.inf))
            effects += length * direction
            gradient -= length * product
            last_square, drop = divisor(square), drop + length * square
            self._workers.progress.reach("steps", step + 1, None)
        raise _not_converged()

    def _sweep(self, values: Floats | None, effects: Floats) -> Floats:
        return self._workers.reduce(partial(self._rows.sweep, values, effects), self._blocks, iadd)


def _products(a: Floats, b: Floats) -> Floats:
    """Return each column's inner product."""
    totals: Floats = (a * b).sum(axis=0)
    return totals


def _numbered(factors: Sequence[Keys]) -> list[tuple[Keys, int]]:
    """Pair each factor with the number of its first level, counting through all of them."""
    firsts = accumulate((keys.n_levels for keys in factors), initial=0)
    return list(zip(factors, firsts, strict=False))


def _not_converged() -> ValueError:
    return ValueError(
        "The absorbed effects did not converge: their levels are too weakly connected, or the "
        "weights too uneven. Absorb fewer factors, or keep the largest connected part."
    )
