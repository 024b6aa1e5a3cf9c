"""Automatic steps: conjugate gradients, in as many rounds as the data's conditioning needs."""

import math

from gdcore._data.arrays import Floats
from gdcore._kernels.conjugate import ConjugateSteps, FaceSteps
from gdcore._kernels.descent import Stop
from gdcore._kernels.gram import ROUNDING, norm
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.run import Doubt, Run, Solution
from gdcore._solve.stopping import Stopping

# Along directions of less curvature, the moments cost the weights digits that the rows give back.
WELL_CONDITIONED = 1e-3
# Along directions of less than this, the products come from the rows too.
ROWS_BELOW_CURVATURE = 1e-10
# A gradient from the rows may be wrong by this part of its size.
GRADIENT_ROUNDING = 8 * ROUNDING
# Without its earlier gradients a round never ends of itself, and each digit costs many steps. It
# stops at this part of the problem's size, where predictions are within the promised 1e-9.
FORGETFUL_GRADIENT = 3e-11
# Refinement is done when a whole round lowers the loss by less than this part of var(y).
NEGLIGIBLE_DROP = 1e-14
# If the rounds run out, the last must have gained under this part: a tenth of what is promised.
MOST_ROUNDS, ACCEPTED_DROP = 8, 1e-11
# Moments alone are to predict this near to what the rows would, in parts of std(y).
PROMISED_PREDICTIONS = 1e-9


def descend_automatically(
    problem: Quadratic, stopping: Stopping, start: Floats | None = None, *, follows_thin: bool
) -> Solution:
    """Descend to the optimum or, unless `follows_thin`, to the first thin direction.

    One that is too flat for the moments to judge, when there are no rows, counts as thin.
    """
    grams = problem.grams
    noise = 2 * grams.rounding if grams.has_room else FORGETFUL_GRADIENT
    steps = (FaceSteps if problem.penalty.has_corners else ConjugateSteps)(
        *problem.terms, problem.tolerance(stopping), problem.grains, noise, follows_thin,
        grams.new_basis(),
    )  # fmt: skip
    run = Run(steps, problem, stopping)
    if start is not None and not (grams.dual and problem.has_dual):
        steps.move_to(run.gram, start)
    solution = run.finish(_take_rounds(run))
    is_untold = solution.stop == Stop.FLAT and not problem.grams.has_rows
    if solution.stop == Stop.THIN or (is_untold and not follows_thin):
        return solution._replace(stop=Stop.THIN, doubt=None, flattest=steps.flattest_direction())
    return solution


def _take_rounds(run: Run[ConjugateSteps]) -> Doubt | None:
    """Return why the optimum is in doubt, if it is."""
    descent, problem = run.descent, run.problem
    run.take_steps(from_zero=True)
    if descent.stop not in (Stop.SETTLED, Stop.FLAT):
        return None

    weights = descent.current_weights()
    if problem.grams.has_rows:
        is_delicate = descent.stop == Stop.FLAT or descent.least_curvature < WELL_CONDITIONED
        is_near_perfect = not run.gram.reads_rows and run.from_moments(weights) is None
        return _refine(run) if is_delicate or is_near_perfect else None
    size = problem.size + norm(weights)
    error = problem.grams.rounding * size / math.sqrt(descent.least_curvature)
    is_lost = descent.stop == Stop.FLAT or error > PROMISED_PREDICTIONS * problem.size
    return Doubt(True, descent.flattest_direction()) if is_lost else None


def _refine(run: Run[ConjugateSteps]) -> Doubt | None:
    """Start new rounds from the rows' own gradient, until one finds nothing left to do."""
    descent, variance, on_rows = run.descent, run.problem.size**2, False
    for _ in range(MOST_ROUNDS):
        on_rows |= descent.stop == Stop.FLAT or descent.least_curvature < ROWS_BELOW_CURVATURE
        weights = descent.current_weights()
        gradient, loss = run.problem.from_rows(weights, precise=True)
        # Below this the gradient is rounding, or can no longer move the weights' last digit.
        last_digit = ROUNDING * (descent.least_curvature * norm(weights))
        noise = GRADIENT_ROUNDING * norm(gradient) + last_digit
        if not run.problem.grams.has_room:
            noise += (
                FORGETFUL_GRADIENT
                * run.problem.size
                * math.sqrt(descent.least_curvature / WELL_CONDITIONED)
            )
        descent.start_round(gradient, loss, noise)
        run.take_steps(run.problem.grams.rows if on_rows else None)
        if descent.stop not in (Stop.SETTLED, Stop.FLAT):
            return None
        if descent.stop == Stop.SETTLED and descent.round_drop <= NEGLIGIBLE_DROP * variance:
            return None
    is_near = descent.stop == Stop.SETTLED and descent.round_drop <= ACCEPTED_DROP * variance
    return None if is_near else Doubt(False, descent.flattest_direction())
