"""An L1 penalty on wide rows: a working set, as in Johnson and Guestrin (2015).

Most weights end at 0, so a pass over all the columns at every step would be wasted. Each round
solves the problem on the weights that are not 0 and on those that most violate the optimality
conditions. One pass then shows whether any violators are left.
"""

import math
from dataclasses import replace

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats
from gdcore._kernels.descent import Stop
from gdcore._kernels.gram import norm
from gdcore._solve.collinear import take_automatic_steps
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.run import Solution
from gdcore._solve.stopping import Stopping
from gdcore._tables.table import MOST_FEATURES

# A weight at 0 is left there if its slope is under this part of the problem's size.
NEGLIGIBLE_SLOPE = 1e-12
# Columns whose violations agree this closely, as equal columns' do, join a set together.
SAME_VIOLATION = 1e-9
# Residuals under this part of the weights' length are the rounding of the predictions.
EXACT_FIT = 1e-13
# Columns that ended at 0 leave the set while the loss falls, for up to this many rounds. After that
# the set only grows, so rounds cannot cycle even where rounding moves the loss.
MOST_SHRINKING_ROUNDS = 50


def find_optimum(problem: Quadratic, stopping: Stopping, start: Floats | None) -> Solution:
    """Take automatic steps: on working sets, if most of many weights may end at 0."""
    route, n_features = problem.route, problem.n_features
    if not (problem.penalty.is_nonsmooth and route.data.has_rows):
        return take_automatic_steps(problem, stopping, start)
    n_least = math.isqrt(route.data.rows.pass_cost // tuning.STEPS_PER_WORKING_SET)
    n_least = min(max(n_least, tuning.FEWEST_ADDED), tuning.MOST_ADDED)
    if not (route.gram.reads_rows or n_features > max(route.data.moments.n_rows, 5 * n_least)):
        return take_automatic_steps(problem, stopping, start)
    weights = np.zeros(n_features) if start is None else start
    violations, kept, n_steps = _violations(problem, weights), weights != 0, 0
    history: list[Floats] = []
    while True:
        columns, wanted = route.columns, np.flatnonzero(kept | (violations > 0))
        if not len(columns) or not np.isin(wanted, columns).all():
            columns = _widened(kept, violations, n_least)
        if len(columns) > max(tuning.WIDEST_WORKING_SET * n_features, MOST_FEATURES):
            columns, narrow = np.arange(n_features), problem
        else:
            narrow = problem.on(route.on_columns(columns, stopping))
        remaining = replace(stopping, most_steps=stopping.most_steps - n_steps)
        from_here = None if start is None and not history else weights[columns]
        solution = take_automatic_steps(narrow, remaining, from_here)
        weights = _scattered(solution.weights, columns, n_features)
        history.append(solution.losses[:-1])
        n_steps += len(history[-1])
        if solution.stop in (Stop.NOT_YET, Stop.OVERFLOW) or len(columns) == n_features:
            break
        violations = _violations(problem, weights)
        violations[columns] = np.minimum(violations[columns], 0)
        # If not even the strongest violators moved, or the fit is exact, the rest are rounding.
        has_stalled = n_steps and not len(history[-1])
        is_exact = solution.loss <= (EXACT_FIT * norm(weights)) ** 2
        if has_stalled or is_exact or not (violations > 0).any():
            break
        kept, has_fallen = weights != 0, solution.loss < solution.losses[0] * (1 - NEGLIGIBLE_SLOPE)
        if len(history) > MOST_SHRINKING_ROUNDS or not has_fallen:
            kept[columns] = True
    flattest, left_out = (
        each and each._replace(vector=_scattered(each.vector, columns, n_features))
        for each in (solution.flattest, solution.left_out)
    )
    losses = np.concatenate([*history, [solution.loss]])
    return replace(solution, weights=weights, losses=losses, flattest=flattest, left_out=left_out)


def _violations(problem: Quadratic, weights: Floats) -> Floats:
    """How far each zero weight's slope exceeds the L1 penalty's; below 0 if it is best at 0."""
    gradient = problem.from_rows(weights)[0] if weights.any() else problem.first_gradient()
    excess = (-gradient if problem.penalty.positive else np.abs(gradient)) - problem.penalty.l1 / 2
    return np.where(weights == 0, excess - NEGLIGIBLE_SLOPE * problem.size, -np.inf)


def _widened(kept: Array, violations: Floats, n_least: int) -> Array:
    """Return the kept columns, and a third as many of those that are nearest to moving.

    Some may not be violators yet. They spare a search a new set for its next penalty.
    """
    n_more = min(max(int(kept.sum()) // 3, n_least), len(violations))
    least = np.partition(violations, -n_more)[-n_more]
    return np.flatnonzero(kept | (violations >= least - SAME_VIOLATION * abs(least)))


def _scattered(values: Floats, columns: Array, n_features: int) -> Floats:
    scattered = np.zeros(n_features)
    scattered[columns] = values
    return scattered
