"""Choosing penalties by cross-validation: every candidate on every fold, then the best on all."""

import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache, partial
from itertools import chain, count, product
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gdcore._base.arrays import Floats
from gdcore._base.errors import ConvergenceWarning, DivergenceError, warn
from gdcore._base.progress import shown_if
from gdcore._base.settings import Settings
from gdcore._base.tuning import LEAST_FEATURES_FOR_FOLD_THREADS
from gdcore._fits.candidates import Candidate, Grid, Request, automatic_values, candidates_of
from gdcore._fits.fit import Fit, fit_route
from gdcore._fits.folds import Fold, Folds
from gdcore._fits.path import coefficient_path, fit_path
from gdcore._fits.ridges import dual_of_fold, dual_residuals, has_dual, shared_ridges
from gdcore._fits.scores import errors_on_moments, errors_on_rows
from gdcore._solve.data import Data
from gdcore._solve.route import Route
from gdcore._solve.stopping import Stopping

# A held-out loss from the moments is recomputed on the rows if its relative error may exceed this.
HELD_OUT_ACCURACY = 1e-9

OnFit: TypeAlias = Callable[[int, Iterable[UserWarning]], None]  # is told of some fits' warnings


class Search(NamedTuple):
    best: Fit
    best_index: int
    grid: Grid
    results: dict[str, Any]
    # For the plot. It adds a quarter to the time, so it is None if the moments can give it later.
    coef_path: Floats | None


def search(
    folds: Folds, route: Route, n_samples: int, settings: Settings, asked: Request
) -> Search:
    """Cross-validate the penalties `asked` for, and refit the best. `route` is for all the rows."""
    grid = {name: asked[name] or automatic_values(name, route, settings) for name in asked}
    candidates = candidates_of(grid, settings)
    losses, messages = _cross_validate(folds, route, settings, candidates)
    if np.isnan(losses).any(axis=0).all():
        raise DivergenceError(f"No candidate could be fitted to every fold. {messages[0]}")
    results = results_of(grid, -losses)
    best_index = int(results["rank_test_score"].argmin())
    settings = settings._replace(**results["params"][best_index])
    best = fit_route(route, n_samples, settings, Stopping.of(settings))
    if messages:
        n_fits = losses.size * route.data.schema.n_targets
        summary = f"{len(messages)} of {n_fits} fits went wrong. The first: {messages[0]}"
        warn(ConvergenceWarning(summary))
    can_wait = best.moments and not settings.batch_size
    coef_path = None if can_wait else coefficient_path(route, best, grid)
    return Search(best, best_index, grid, results, coef_path)


def results_of(grid: Grid, scores: Floats) -> dict[str, Any]:
    """Return `cv_results_` for scores of shape (folds, candidates)."""
    params = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    with np.errstate(all="ignore"):  # candidates that diverged have had their own warning
        mean, std = scores.mean(axis=0), scores.std(axis=0)
    losses = np.where(np.isnan(mean), np.inf, -mean)
    return {
        **{f"param_{name}": np.array([each[name] for each in params]) for name in grid},
        "params": params,
        **{f"split{fold}_test_score": row for fold, row in enumerate(scores)},
        "mean_test_score": mean,
        "std_test_score": std,
        "rank_test_score": np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1,
    }


def _cross_validate(
    folds: Folds, route: Route, settings: Settings, candidates: list[Candidate]
) -> tuple[Floats, list[str]]:
    """Return the held-out losses, (folds, candidates), and the warnings of the fits behind them."""
    progress, lock, schema = shown_if(settings.progress), Lock(), route.data.schema
    total, done = folds.n_folds * len(candidates) * schema.n_targets, 0
    messages: list[list[str]] = [[] for _ in range(folds.n_folds)]

    def on_fit(fold: int, n_fits: int, warnings: Iterable[UserWarning]) -> None:
        nonlocal done
        # Collinearity is for the final fit to report: it says how the chosen model went.
        messages[fold] += [str(each) for each in warnings if isinstance(each, ConvergenceWarning)]
        if progress.is_wanted:
            with lock:
                done += n_fits
                progress.reach("fits", done, total)

    def score(number: int, fold: Fold) -> None:
        if not fold.has_weight():
            raise ValueError(f"Fold {number} has no weight, in its held-out or its training rows.")
        on_own_fit = partial(on_fit, number)
        losses[number] = _held_out_losses(fold, route, settings, candidates, on_own_fit)

    n_in_dual = len(shared_ridges(candidates, settings)[0]) * has_dual(route.data.table, settings)
    losses, numbers = np.empty((folds.n_folds, len(candidates))), count()
    with closing(progress):
        for group in folds.groups:
            # Small fits would only contend for the GIL, and fits on rows use threads themselves.
            is_parallel = schema.n_features >= LEAST_FEATURES_FOR_FOLD_THREADS and (
                group[0].moments is not None or n_in_dual == len(candidates)
            )
            jobs = [partial(score, next(numbers), fold) for fold in group]
            if n_in_dual:  # the dual of all the rows, for the final fit and the plot's path
                jobs.append(partial(route.switch_if_it_pays, np.inf, sys.maxsize))
            route.workers.run(jobs, is_parallel)
            del group, jobs  # before the next group is made
    return losses, list(chain(*messages))


def _held_out_losses(
    fold: Fold, whole: Route, settings: Settings, candidates: list[Candidate], on_fit: OnFit
) -> Floats:
    """Return each candidate's mean squared error on the held-out rows, averaged over targets."""
    schema, workers = whole.data.schema, whole.workers

    @cache
    def with_rows() -> Route:
        table = fold.train_rows()
        if fold.moments:
            return Route(Data(fold.moments[0], schema, table), workers)
        return Route(Data.measure(table, Stopping.of(settings), workers, len(candidates)), workers)

    losses = _losses_in_dual(fold, whole, settings, candidates)
    on_fit(int(np.isfinite(losses).sum()), ())
    if not np.isnan(losses).any():
        return np.asarray(losses.mean(axis=0))
    if fold.moments and not settings.batch_size:
        route = Route(Data(fold.moments[0], schema), workers)
    else:
        route = with_rows()
    test_rows = cache(fold.test_rows)
    for target, own in enumerate(losses):
        left = np.flatnonzero(np.isnan(own))
        remaining = [candidates[place] for place in left.tolist()]
        path = fit_path(route, settings, target, remaining, with_rows if fold.table else None)
        for places, functions, warnings in path if remaining else ():
            on_fit(len(places), warnings)
            if schema.levels:  # some may have no rows in this fold
                shares = route.data.moments.feature_marginals()[0]
                functions = functions.with_average_levels(schema, shares)
            errors, is_inexact = np.empty(len(places)), np.ones(len(places), bool)
            if fold.moments:
                errors, rounding = errors_on_moments(fold.moments[1], target, functions)
                is_inexact = rounding > HELD_OUT_ACCURACY * errors
            overflowed = np.isnan(functions.bias)
            errors[overflowed], is_inexact[overflowed] = np.nan, False
            if fold.table and is_inexact.any():
                inexact = functions.part(is_inexact)
                errors[is_inexact] = errors_on_rows(test_rows(), target, inexact, workers)
            own[left[places]] = errors
    return np.asarray(losses.mean(axis=0))


def _losses_in_dual(
    fold: Fold, whole: Route, settings: Settings, candidates: list[Candidate]
) -> Floats:
    """Return the held-out losses, (targets, candidates), that wide rows give from one run each.

    The rest are NaN.
    """
    losses = np.full((whole.data.schema.n_targets, len(candidates)), np.nan)
    if fold.moments or not (fold.table and has_dual(fold.table, settings)):
        return losses
    (places, penalties), (train, test) = shared_ridges(candidates, settings), fold.row_weights()
    if len(places):
        dual = dual_of_fold(fold.table, train, rows := np.flatnonzero(test), whole.workers)
        for target, own in enumerate(losses):
            residuals, is_accurate = dual_residuals(dual, target, penalties)
            errors = (np.square(residuals) * (test[rows] / test.sum())).sum(axis=1)
            own[places[is_accurate]] = errors[is_accurate]
    return losses
