"""Every L2 penalty of a search from one run of shifted conjugate steps.

Each function also says which penalties' fits are accurate. The others need a run of their own.
"""

from contextlib import suppress

import numpy as np

from gdcore._base import tuning
from gdcore._base.arrays import Array, Floats, divisor, power_of_two
from gdcore._base.settings import Settings
from gdcore._base.workers import Workers
from gdcore._fits.candidates import Candidate, Request, candidates_of
from gdcore._kernels import simd
from gdcore._kernels.conjugate import ShiftedSteps
from gdcore._kernels.descent import Stop
from gdcore._kernels.gram import Gram, norm
from gdcore._kernels.penalty import Penalty
from gdcore._solve.costs import break_even_steps
from gdcore._solve.data import Data
from gdcore._solve.dual import Dual
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.refine import GRADIENT_MARGIN, moments_error
from gdcore._tables.dense import DenseTable
from gdcore._tables.keys import placed
from gdcore._tables.linear import lengths, products
from gdcore._tables.table import Table

# A fit is made again, on its own, if its predictions may be off by this fraction of std(y).
PREDICTION_ACCURACY = 1e-9
# Under this penalty, a fit may need refinement or meet a direction that is only rounding.
LEAST_SHARED = 1e-8


def shared_ridges(candidates: list[Candidate], settings: Settings) -> tuple[Array, Floats]:
    """Return the places and the penalties of the candidates that can share a run."""
    l1, l2 = np.array(candidates).T
    is_shift = settings.runs_to_optimum and settings.standardize and not settings.positive
    places = np.flatnonzero((l1 == 0) & (l2 >= LEAST_SHARED) & is_shift)
    return places, l2[places]


def ridge_weights(problem: Quadratic, penalties: Floats) -> tuple[Floats, Array]:
    """Return the weights, (penalties, features), from the correlations."""
    route, least = problem.route, problem.with_penalties(0.0, float(penalties.min()))
    error = route.data.product_error
    arguments = least.gradient, 0, least.target_std, least.penalty, 0, least.rounding
    steps = ShiftedSteps(
        penalties - penalties.min(), *arguments, 2 * error * least.size, False, route.new_basis()
    )
    is_settled = _run(steps, least.scaled(route.gram), route.workers)
    weights = steps.shifted_weights()
    curvatures = steps.least_curvature + penalties - penalties.min()
    bound = moments_error(least, lengths(weights), curvatures)
    return weights, is_settled & (bound <= PREDICTION_ACCURACY * least.size)


def has_dual(table: Table | None, settings: Settings) -> bool:
    """Whether a fold's ridges are cheaper in the dual than on correlations."""
    if not (isinstance(table, DenseTable) and settings.fit_intercept):
        return False
    is_wide = table.schema.n_features > tuning.MOST_FEATURES_PER_ROW * table.n_samples
    return is_wide and break_even_steps(table) < np.inf


def is_all_in_dual(table: Table, settings: Settings, asked: Request) -> bool:
    """Whether every candidate has a share in one run in the dual."""
    # The automatic L2 values are all large enough, and no automatic L1 value is 0.
    candidates = candidates_of({name: asked[name] or [1.0] for name in asked}, settings)
    is_shared = len(shared_ridges(candidates, settings)[0]) == len(candidates)
    return is_shared and has_dual(table, settings)


def dual_of_fold(table: Table, train: Floats, held_out: Array, workers: Workers) -> Dual:
    """Return the dual of a table's rows under their training weights."""
    weighted = table.with_weights(train)
    assert isinstance(weighted, DenseTable)
    data = Data(weighted.measure(workers, correlations=False), table.schema)
    return Dual(weighted, data.moments, workers, held_out)


def dual_residuals(dual: Dual, target: int, penalties: Floats) -> tuple[Floats, Array]:
    """Return the held-out rows' residuals: (penalties, rows)."""
    factors, is_accurate = _in_dual(dual, target, penalties)
    y, held_out = dual.centred(target)[dual.held_out], dual.held_out_products
    with suppress(ValueError), np.errstate(invalid="ignore"):  # a distant row's products overflow
        return y - products(factors, held_out), is_accurate
    return np.zeros((len(penalties), len(y))), np.zeros_like(is_accurate)


def dual_coefficients(
    dual: Dual, target: int, penalties: Floats, features: Array
) -> tuple[Floats, Array]:
    """Return some features' coefficients: (penalties, features)."""
    factors, is_accurate = _in_dual(dual, target, penalties)
    mean, remainder, std = (values[features] for values in dual.moments.feature_marginals())
    chosen, rows = dual.table.select(features), np.arange(len(dual.roots), dtype=np.int32)
    centre = np.append(mean, np.zeros(chosen.schema.n_targets))
    values = placed(chosen, rows, centre, dual.workers)[:, : len(features)]
    standardised = np.where(dual.roots > 0, ((values - remainder) / divisor(std)).T, 0)
    weights = products(factors * is_accurate[:, np.newaxis], standardised)
    return weights / divisor(std), is_accurate


def _in_dual(dual: Dual, target: int, penalties: Floats) -> tuple[Floats, Array]:
    """Take steps on (K + l2) a = R y. Return R a: the standardised rows' factors in the weights."""
    unit, n_rows = power_of_two(dual.moments.target(target)[2]), len(dual.roots)
    y, least = dual.targets(target, unit), float(penalties.min())
    size, basis = norm(y), simd.VectorBasis(n_rows, dual.workers.share, True)
    arguments = -y, 0, size, Penalty(n_rows, 0, least), 0, np.zeros(n_rows), dual.rounding * size
    steps = ShiftedSteps(penalties - least, *arguments, False, basis)
    is_settled = _run(steps, dual.gram, dual.workers)
    solutions = np.nan_to_num(steps.shifted_weights(), posinf=0, neginf=0)
    bound = GRADIENT_MARGIN * dual.rounding * (size + lengths(solutions))
    allowed = PREDICTION_ACCURACY * size * dual.moments.lightest**0.5  # on the lightest row too
    return solutions * (dual.roots * unit), is_settled & (bound <= allowed)


def _run(steps: ShiftedSteps, gram: Gram, workers: Workers) -> bool:
    """Take steps in slices, for Ctrl-C. Return whether they reached the optimum."""
    drops = np.empty(min(tuning.VALUES_PER_SLICE // gram.cost, tuning.VALUES_PER_STEP) + 1)
    while steps.stop == Stop.NOT_YET:
        steps.run(gram, drops, None)
        workers.checkpoint()
    return steps.stop == Stop.SETTLED
