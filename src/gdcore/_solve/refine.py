"""Automatic steps: conjugate gradients, with iterative refinement (Björck, 1967) where needed.

A round is one run of conjugate gradients. The first starts from the moments' gradient, and each
later one from a gradient that is summed over the rows in extended precision.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gdcore._base.arrays import Floats, divisor
from gdcore._kernels.conjugate import (
    ROWS_BELOW_CURVATURE,
    ActiveSetSteps,
    AugmentedSteps,
    ConjugateSteps,
)
from gdcore._kernels.descent import Stop
from gdcore._kernels.gram import ROUNDING, norm
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.run import Direction, Run, Solution
from gdcore._solve.stopping import Stopping

# With less curvature than this, the moments' rounding shows in the weights, so they are refined.
WELL_CONDITIONED = 1e-3
# A row with a smaller share of the weight may be lost in the moments' rounding.
LEAST_SEEN_SHARE = 1000 * ROUNDING
# Light rows are taken to lie within this many deviations of the mean, which they barely affect.
LIGHT_ROW_REACH = 100
# Descent may end with this many times the moments' rounding left in the gradient.
GRADIENT_MARGIN = 4
# A gradient from the rows may be wrong by this part of its size.
GRADIENT_ROUNDING = 8 * ROUNDING
# Without reorthogonalisation a round has no finite end, and each digit costs many steps. It stops
# at this part of the problem's size, where predictions are within the promised 1e-9.
SHORT_RECURRENCE_STOP = 3e-11
# Refinement is done when a whole round lowers the loss by less than this part of var(y).
NEGLIGIBLE_DROP = 1e-14
# If the rounds run out, the last must have gained under this part: a tenth of what is promised.
MOST_ROUNDS, ACCEPTED_DROP = 8, 1e-11
# Large weights that cancel leave each prediction wrong by about this part of their length.
PREDICTION_ROUNDING = 4 * ROUNDING


def descend(
    problem: Quadratic,
    stopping: Stopping,
    start: Floats | None = None,
    deflated: Sequence[Floats] = (),
    slack: float = 0.0,
) -> Solution:
    """Descend to the optimum, or to a direction in which the features vary by rounding alone.

    The weights stay orthogonal to the `deflated` directions. A gradient as short as `slack` counts
    as 0.
    """
    route, basis = problem.route, problem.route.new_basis()
    for direction in deflated:
        basis.add(direction)
    noise = slack + problem.size * (
        2 * route.data.product_error if route.can_reorthogonalise else SHORT_RECURRENCE_STOP
    )
    steps = (ActiveSetSteps if problem.penalty.is_nonsmooth else AugmentedSteps)(
        *problem.terms,
        problem.tolerance(stopping),
        problem.rounding,
        noise,
        route.data.has_rows,
        basis,
    )
    run = Run(steps, problem, stopping)
    if start is not None and not (route.dual and problem.has_dual):
        steps.move_to(run.gram, start)
    run.take_steps(from_zero=not deflated)
    error = 0.0
    if steps.stop in (Stop.SETTLED, Stop.FLAT):
        error = _refine(run, slack) if route.data.has_rows else _error_without_rows(run)
    if steps.least_curvature >= WELL_CONDITIONED and steps.stop == Stop.SETTLED and not error:
        return run.finish()
    curvature = 0.0 if steps.stop == Stop.FLAT else steps.least_curvature
    return run.finish(error, Direction(steps.flattest_direction(), curvature, steps.last_slope))


def moments_error(problem: Quadratic, length: Any, curvature: Any) -> Any:
    """Bound how far the moments' rounding moves a prediction, for weights of some length.

    An error ε in the gradient moves them by ε / sqrt(curvature) in the root mean square. A light
    row counts for less in that mean, so its own may be off by more, up to ε·|z| / curvature.
    """
    lightness = np.maximum(problem.data.moments.lightest, curvature / LIGHT_ROW_REACH**2)
    error = GRADIENT_MARGIN * problem.data.product_error * (problem.size + length)
    return error / np.sqrt(curvature * lightness)


def _error_without_rows(run: Run[ConjugateSteps]) -> float:
    descent = run.descent
    if descent.stop == Stop.FLAT:
        return math.inf
    if descent.least_curvature >= WELL_CONDITIONED:
        return 0.0
    length = norm(descent.current_weights())
    return float(moments_error(run.problem, length, descent.least_curvature))


def _refine(run: Run[ConjugateSteps], slack: float) -> float:
    """Start new rounds from the rows' own gradient, until one finds nothing left to do.

    Return how far the last round moved the predictions if that never happens, and otherwise 0.
    """
    descent, problem, route = run.descent, run.problem, run.problem.route
    if (
        descent.stop == Stop.SETTLED
        and descent.least_curvature >= WELL_CONDITIONED
        and route.data.moments.least_share >= LEAST_SEEN_SHARE
        and (run.gram.reads_rows or run.from_moments(descent.current_weights()) is not None)
    ):
        return 0.0
    lightest, on_rows = route.data.moments.lightest, False
    # The means are this inexact. That shows only for long integers which barely vary.
    off_centre = 2 * ROUNDING * norm(problem.scaling.remainder / divisor(problem.scaling.scale))
    for _ in range(MOST_ROUNDS):
        on_rows |= descent.stop == Stop.FLAT or descent.least_curvature < ROWS_BELOW_CURVATURE
        weights = descent.current_weights()
        gradient, loss = problem.from_rows(weights, precise=True)
        # Below this the gradient is rounding, or can no longer move the weights' last digit.
        last_digit = ROUNDING * min(descent.least_curvature, lightest) + off_centre**2
        noise = slack + GRADIENT_ROUNDING * norm(gradient) + last_digit * norm(weights)
        if not route.can_reorthogonalise:
            conditioning = math.sqrt(descent.least_curvature / WELL_CONDITIONED)
            noise += SHORT_RECURRENCE_STOP * problem.size * conditioning
        descent.start_round(gradient, loss, noise, same_gram=not on_rows)
        run.take_steps(route.precise_gram if on_rows else None)
        if descent.stop not in (Stop.SETTLED, Stop.FLAT):
            return 0.0
        drop = descent.round_drop - (PREDICTION_ROUNDING * norm(weights)) ** 2
        if descent.stop == Stop.SETTLED and drop <= NEGLIGIBLE_DROP * lightest * problem.size**2:
            return 0.0
    if descent.stop == Stop.FLAT:
        return math.inf
    return 0.0 if drop <= ACCEPTED_DROP * problem.size**2 else math.sqrt(drop)
