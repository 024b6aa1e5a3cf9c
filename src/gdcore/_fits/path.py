"""The regularisation path: fits of one data set under a sequence of penalties."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats, divisor
from gdcore._base.errors import ConvergenceWarning, DivergenceError
from gdcore._base.settings import Settings
from gdcore._base.tuning import MOST_VALUES_HELD
from gdcore._fits.candidates import Candidate, Grid, candidates_of
from gdcore._fits.fit import Fit
from gdcore._fits.model import Model
from gdcore._fits.ridges import (
    PREDICTION_ACCURACY,
    dual_coefficients,
    ridge_weights,
    shared_ridges,
)
from gdcore._solve.continuation import STAGE_RATIO
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.route import Route
from gdcore._solve.solver import solve
from gdcore._solve.stopping import Stopping
from gdcore._solve.verdict import judge
from gdcore._tables.linear import Linear
from gdcore._tables.table import runs_of

# The plot follows at most this many features: those with the largest weights in the best model.
MOST_PLOTTED = 200


class Stretch(NamedTuple):
    """Some candidates' fits of one target. One that overflowed has a bias of NaN."""

    places: Array  # among the candidates
    functions: Linear
    warnings: list[UserWarning]


class _Point(NamedTuple):
    place: int
    problem: Quadratic
    weights: Floats
    bias: float
    warnings: tuple[UserWarning, ...]


def fit_path(
    route: Route,
    settings: Settings,
    target: int,
    candidates: list[Candidate],
    with_rows: Callable[[], Route] | None = None,
) -> Iterator[Stretch]:
    """Fit every candidate, a few at a time.

    `with_rows` gives a route that reads the rows, for any fit that the moments cannot resolve.
    """
    problem = Quadratic.of(route, settings._replace(record_weights=False), target)
    most, is_left = MOST_VALUES_HELD // problem.n_features + 1, np.ones(len(candidates), bool)
    places, penalties = shared_ridges(candidates, settings)
    for some in runs_of(None, 0 if route.gram.reads_rows else len(places), most):
        weights, is_accurate = ridge_weights(problem, penalties[some])
        is_left[done := places[some][is_accurate]] = False
        bias = np.full(len(done), problem.target_mean)
        if len(done):
            yield Stretch(
                done, _functions(problem, weights[is_accurate], bias, problem.scaling.scale), []
            )
    left = {place: candidates[place] for place in np.flatnonzero(is_left).tolist()}
    points = _one_by_one(problem, left, with_rows)
    while group := list(islice(points, most)):
        indices, problems, each_weights, biases, warnings = zip(*group, strict=True)
        scales = [each.scaling.scale for each in problems]
        scale = scales[0] if scales[0] is scales[-1] else np.array(scales)
        functions = _functions(problems[0], np.array(each_weights), np.array(biases), scale)
        yield Stretch(np.array(indices), functions, list(chain(*warnings)))


def _one_by_one(
    problem: Quadratic, candidates: dict[int, Candidate], with_rows: Callable[[], Route] | None
) -> Iterator[_Point]:
    """Fit the strongest penalty first, then warm-start (Friedman, Hastie and Tibshirani, 2010).

    A warm start is used only where it cannot change the answer.
    """
    stopping, runs_to_optimum = Stopping.of(problem.settings), problem.settings.runs_to_optimum
    start, last_l1 = None, np.inf
    for place in sorted(candidates, key=lambda place: candidates[place][::-1], reverse=True):
        l1, l2 = candidates[place]
        earlier, problem = problem, problem.with_penalties(l1, l2)
        # Without a penalty there may be many optima, and only a start at 0 has the least norm.
        if not runs_to_optimum or not l1 <= last_l1 <= STAGE_RATIO * l1 or l1 == l2 == 0:
            start = None
        elif start is not None:
            start = problem.converted(start, earlier)
        solution, last_l1 = solve(problem, stopping, start), l1
        if solution.error > PREDICTION_ACCURACY * problem.size and with_rows:
            solution = solve(problem.on(with_rows()), stopping)
        start = solution.weights
        try:
            warnings = judge(solution, problem, stopping).warnings
        except DivergenceError as error:
            warnings = (ConvergenceWarning(str(error)),)
            yield _Point(place, problem, np.zeros(problem.n_features), np.nan, warnings)
        else:
            yield _Point(place, problem, solution.weights, solution.bias, warnings)


def _functions(problem: Quadratic, weights: Floats, biases: Floats, scales: Floats) -> Linear:
    """Return some fits in the data's units."""
    centre, remainder, scale, _, _ = problem.scaling
    coef = weights * problem.unit / divisor(scales)
    return Linear(centre, remainder, scale, coef, biases * problem.unit)


def plotted_penalty(grid: Grid) -> str:
    return max(grid, key=lambda name: len(grid[name]))


def plotted_features(model: Model) -> Array:
    sizes = np.abs(np.atleast_2d(model.each("weights"))).max(axis=0)
    return np.sort(np.argsort(-sizes, kind="stable")[:MOST_PLOTTED])


def coefficient_path(route: Route, best: Fit, grid: Grid) -> Floats:
    """Return the coefficients on all rows: (targets, candidates, features)."""
    name, shown = plotted_penalty(grid), plotted_features(best.model)
    candidates = candidates_of({name: grid[name]}, best.settings)
    coef_path = np.full((route.data.schema.n_targets, len(candidates), len(shown)), np.nan)
    places, penalties = shared_ridges(candidates, best.settings)
    for target, rows in enumerate(coef_path):
        if route.dual and len(places):
            coef, is_accurate = dual_coefficients(route.dual, target, penalties, shown)
            rows[places[is_accurate]] = coef[is_accurate]
        left = np.flatnonzero(np.isnan(rows[:, 0]))
        remaining = [candidates[place] for place in left]
        for done, functions, _ in (
            fit_path(route, best.settings, target, remaining) if remaining else ()
        ):
            is_finite = ~np.isnan(functions.bias)
            rows[left[done[is_finite]]] = functions.coef[is_finite][:, shown]
    return coef_path
