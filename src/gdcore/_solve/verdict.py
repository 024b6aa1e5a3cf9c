"""What the end of a run means to the user: converged, a warning or an error."""

import math
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gdcore._data.schema import Schema
from gdcore._errors import DivergenceError
from gdcore._kernels.descent import Stop
from gdcore._kernels.gram import norm
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.run import Doubt, Solution
from gdcore._solve.stopping import MOST_ITERATIONS, Stopping

# `tolerance` stopped a run too soon if one step could still remove this part of var(y).
WORTHWHILE_DROP = 0.01
# The loss has really risen if it grew by more than this part, which rounding cannot do.
REAL_RISE = 1e-9
# Enough to find the largest curvature within the factor of 2 that a suggested rate leaves spare.
POWER_STEPS = 30
# A warning names the columns whose entry in a doubtful direction is this part of the largest.
NAMED_SHARE = 0.01
MOST_NAMED = 8


class Verdict(NamedTuple):
    converged: bool
    warning: str | None = None


_QUIET = Verdict(False), Verdict(True)


def judge(solution: Solution, problem: Quadratic, stopping: Stopping) -> Verdict:
    """Raise if the run overflowed. Otherwise say whether it converged, and what is wrong."""
    first, last = float(solution.losses[0]), float(solution.losses[-1])
    if not math.isfinite(last * problem.unit * problem.unit):
        losses = (loss * problem.unit * problem.unit for loss in solution.losses.tolist())
        raise overflowed(_curvature(solution, problem), takewhile(math.isfinite, losses))
    converged = solution.is_settled or solution.stop == Stop.TOLERANCE
    # The first loss includes the square of y's mean, which may dwarf all that there is to explain.
    is_constant = problem.grams.moments.is_constant(problem.n_features + problem.target)
    to_explain = first if is_constant else problem.target_std**2
    if solution.doubt:
        warning = _nearly_collinear(solution.doubt, problem.grams.schema)
    elif last > first * (1 + REAL_RISE + solution.noise):
        warning = ended_worse(_curvature(solution, problem))
    elif solution.rise > REAL_RISE * to_explain:
        warning = ended_rising(_curvature(solution, problem))
    elif solution.best_drop > WORTHWHILE_DROP * to_explain:
        warning = (
            "The tolerance stopped training while the loss could still fall a long way. Lower it "
            "or leave it unset; for the step, "
            f"{_stable_rate(_curvature(solution, problem))} suits this data."
        )
    elif not converged and not stopping.is_users_limit:
        cure = (
            "Leave the learning rate unset"
            if problem.settings.learning_rate
            else "Raise l2_penalty"
        )
        warning = (
            f"Training had not converged after {MOST_ITERATIONS:,} iterations. {cure}, or set "
            "max_iterations."
        )
    else:
        return _QUIET[converged]
    schema = problem.grams.schema
    about = f"Target {schema.describe_target(problem.target)}: " * (schema.n_targets > 1)
    return Verdict(False, about + warning)


def overflowed(largest_curvature: float, losses: Iterable[float] = ()) -> DivergenceError:
    return DivergenceError(f"Gradient descent overflowed. {_advice(largest_curvature)}", losses)


def ended_worse(largest_curvature: float) -> str:
    return f"Training ended with a higher loss than it began with. {_advice(largest_curvature)}"


def ended_rising(largest_curvature: float) -> str:
    return f"Training ended with the loss rising. {_advice(largest_curvature)}"


def with_noise(largest_curvature: float, learning_rate: float) -> float:
    """The curvature to advise mini-batches by: noise needs a lower rate, even if this is stable."""
    return max(largest_curvature, 1 / learning_rate)


def _nearly_collinear(doubt: Doubt, schema: Schema) -> str:
    sizes = np.abs(doubt.direction)
    columns = np.flatnonzero(sizes >= NAMED_SHARE * sizes.max()).tolist()
    names = ", ".join(map(schema.describe, columns[:MOST_NAMED]))
    subject = f"Columns {names}{', ...' * (len(columns) > MOST_NAMED)} are so nearly collinear that"
    if doubt.needs_rows:
        return (
            f"{subject} their moments cannot locate the optimum accurately. Use `fit` on rows in "
            "memory, drop redundant features, or set l2_penalty."
        )
    return (
        f"{subject} double precision cannot locate the optimum. Drop redundant features, or set "
        "l2_penalty."
    )


def _advice(largest_curvature: float) -> str:
    if not math.isfinite(largest_curvature):
        return "The values are too large for any learning rate. Rescale them."
    return f"The steps are too large for this data; {_stable_rate(largest_curvature)} is stable."


def _stable_rate(largest_curvature: float) -> str:
    """Name half the rate at which steps stop shrinking."""
    return f"learning_rate={0.5 / largest_curvature:.2g}"


def _curvature(solution: Solution, problem: Quadratic) -> float:
    """Estimate the largest, in the user's weights and bias, from below by power iteration."""
    if solution.curvature is not None and problem.settings.learning_rate:
        return with_noise(solution.curvature, problem.settings.learning_rate)
    scales, offsets = problem.textbook_features()
    direction = np.random.default_rng(0).standard_normal(problem.n_features + 1)
    with np.errstate(all="ignore"):
        for _ in range(POWER_STEPS):
            if not 0 < (size := norm(direction)) < math.inf:
                break
            weights = scales * direction[:-1] / size
            mean_error = (offsets * weights).sum() + direction[-1] / size
            product = scales * (problem.times(weights) + offsets * mean_error)
            direction = np.append(product, mean_error * problem.settings.fit_intercept)
    return size or 1.0
