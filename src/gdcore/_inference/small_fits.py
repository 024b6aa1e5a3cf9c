"""Fits by group and by window: the compiled loop, and the ordinary fit for the delicate ones."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import CollinearityWarning, ConvergenceWarning, DivergenceError, warn
from gdcore._base.settings import Settings
from gdcore._base.workers import Workers
from gdcore._fits.fit import fit_route
from gdcore._fits.many import ManyFits, Results, RowOrder
from gdcore._inference.basis import Basis
from gdcore._inference.inference import ROWS_ACCURACY, WANTED_ACCURACY
from gdcore._inputs.numeric import Groups
from gdcore._kernels.gram import norm
from gdcore._solve.data import Data
from gdcore._solve.quadratic import Quadratic
from gdcore._solve.route import Route
from gdcore._solve.stopping import Stopping
from gdcore._tables.doubles import minus
from gdcore._tables.gappy import GappyColumns
from gdcore._tables.linear import lengths, times
from gdcore._tables.table import Table

# With more delicate fits than this, the loop is tried again with what all the rows can tell it.
FEW_DELICATE = 32
MOST_NAMED = 5
# A prediction is estimable if its row is orthogonal to a null vector up to this many of its errors.
ESTIMABLE_REACH = 100


def fit_each_group(
    data: GappyColumns, groups: Groups, settings: Settings, workers: Workers
) -> Results:
    results = Results.empty(groups.n_groups, data.schema.n_features, has_lines=True)
    loop = ManyFits(data, settings, workers, results)
    loop.fit_groups(groups.codes, None, 0)
    if results.is_delicate.any():
        order = RowOrder.of(groups.codes, groups.n_groups)
        if np.count_nonzero(results.is_delicate) > FEW_DELICATE:
            loop.fit_groups(groups.codes, order, _nullity(data, settings, workers))
        fits = np.flatnonzero(results.is_delicate)
        rows = map(order.between, order.starts[fits], order.starts[fits + 1])
        _fit_delicate(data, settings, workers, results, fits, rows, groups.describe)
    return results


def fit_each_window(
    data: GappyColumns,
    groups: Groups | None,
    window: int,
    min_rows: int,
    settings: Settings,
    workers: Workers,
) -> Results:
    n_rows = len(data.columns[0])
    results = Results.empty(n_rows, data.schema.n_features, has_lines=False)
    order = RowOrder(None, np.array([0, n_rows]))
    if groups:
        order = RowOrder.of(groups.codes, groups.n_groups)
        results.erase(groups.codes < 0)
    window = min(window, int(np.diff(order.starts).max(initial=1)))
    loop = ManyFits(data, settings, workers, results)
    loop.fit_windows(order, window, min_rows, 0)
    n_delicate = np.count_nonzero(results.is_delicate)
    if n_delicate > FEW_DELICATE and (nullity := _nullity(data, settings, workers)):
        loop.fit_windows(order, window, min_rows, nullity)
    if n_delicate:
        in_order = order.between(0, n_rows)
        stops = np.flatnonzero(results.is_delicate[in_order]) + 1
        starts = np.maximum(stops - window, order.starts[np.searchsorted(order.starts, stops) - 1])
        fits, rows = (
            np.arange(n_rows)[in_order][stops - 1],
            map(order.between, starts.tolist(), stops.tolist()),
        )
        _fit_delicate(data, settings, workers, results, fits, rows, "row {}".format)
    return results


def predict_by_group(lines: Floats, codes: Array, data: GappyColumns) -> Floats:
    """Use each row's own line. It is NaN without one, and where that does not determine it."""
    n_features = data.schema.n_features
    if not len(lines):
        return np.full(len(codes), np.nan)
    predictions, along_null = lines[:, -1].take(codes), np.zeros(len(codes))
    with np.errstate(invalid="ignore", over="ignore"):
        for j, column in enumerate(data.columns):
            coef, centre, null = lines[:, j:-1:n_features].T
            shifted = minus(column, centre.take(codes))
            predictions += coef.take(codes) * shifted
            if (np.abs(null) > 0).any():
                along_null += null.take(codes) * shifted
    is_known = (codes >= 0) & (np.abs(along_null) <= ESTIMABLE_REACH)
    return np.where(
        is_known if data.weights is None else is_known & (data.weights > 0), predictions, np.nan
    )


def _fit_delicate(
    data: GappyColumns,
    settings: Settings,
    workers: Workers,
    results: Results,
    fits: Array,
    rows: Iterable[slice | Array],
    describe: Callable[[int], str],
) -> None:
    """Make these fits one by one, and gather their warnings and errors into one warning."""
    troubles: dict[int, Exception] = {}
    with Workers(workers.n_threads) as quiet:
        for done, (fit, own_rows) in enumerate(zip(fits.tolist(), rows, strict=True), 1):
            try:
                for warning in _fit_one(data.table(own_rows), settings, quiet, results, fit)[:1]:
                    troubles[fit] = warning
            except (DivergenceError, ValueError) as error:
                troubles[fit] = ConvergenceWarning(f"Its results are NaN. {error}")
                results.erase(fit)
            workers.progress.reach("delicate fits", done, len(fits))
    if troubles:
        named = sorted(troubles, key=lambda fit: not isinstance(troubles[fit], ConvergenceWarning))
        names = ", ".join(map(describe, named[:MOST_NAMED])) + ", ..." * (len(named) > MOST_NAMED)
        worst = troubles[named[0]]
        kind = ConvergenceWarning if isinstance(worst, ConvergenceWarning) else CollinearityWarning
        count = f"{len(named):,} of {len(results.coef):,}"
        warn(kind(f"{count} fits have a warning: {names}. The first: {worst}"))


def _fit_one(
    table: Table, settings: Settings, workers: Workers, results: Results, fit: int
) -> tuple[UserWarning, ...]:
    """Write the ordinary fit's results, and return its warnings."""
    route = Route(Data(table.measure(workers, correlations=True), table.schema, table), workers)
    trained = fit_route(route, table.n_samples, settings, Stopping.of(settings))
    (fitted,), linear = trained.model.targets, trained.model.linear
    problem = Quadratic.of(route, settings)
    weights, basis = fitted.weights / problem.unit, _basis(problem)
    directions, null = np.split(basis.vectors, [basis.rank])
    if settings.l1_penalty or settings.l2_penalty:  # which choose among the equally good fits
        null = null[:0]

    on_user = fitted.weights if settings.standardize else linear.coef
    loss = fitted.loss - settings.l1_penalty * np.abs(on_user).sum()
    loss = (
        max(loss - settings.l2_penalty * times(on_user, on_user), 0)
        if settings.l2_penalty
        else max(loss, 0)
    )
    total = (problem.target_std if basis.has_constant else problem.size) * problem.unit
    df = route.data.moments.n_rows - basis.rank - settings.fit_intercept
    has_errors = (
        not (settings.l1_penalty or settings.l2_penalty or settings.positive)
        and df > 0
        and basis.error <= ROWS_ACCURACY
        and basis.is_at_optimum(problem, weights, fitted.bias / problem.unit)
    )
    is_free = (np.abs(null * basis.scale) > 1).any(axis=0)
    std_error = (
        lengths((directions * basis.scale).T) / basis.scale * math.sqrt(loss / df)
        if has_errors
        else np.nan
    )
    at_origin = np.abs(times(null, linear.centre)) > max(norm(linear.centre / basis.scale), 1)
    results.coef[fit] = np.where(is_free, np.nan, linear.coef)
    results.std_error[fit] = np.where(is_free, np.nan, std_error)
    results.intercept[fit] = np.nan if at_origin.any() else trained.model.intercept
    results.r_squared[fit] = 1 - (math.sqrt(loss) / total) ** 2 if total else np.nan
    if results.lines is not None:
        mix = times(null.T, (np.arange(len(null)) + math.e) ** -0.5)
        if len(null):  # the fit's own rows are estimable, whatever the vectors' error
            along = table.predict(linear._replace(coef=mix, bias=0.0).predictor(), workers)
            mix /= max(np.abs(along).max(), 1)
        results.lines[fit] = np.r_[linear.coef, linear.centre, mix, trained.model.predictor.bias]
    return trained.warnings


def _basis(problem: Quadratic) -> Basis:
    """Only the rows can tell a null vector from a direction that is very flat."""
    basis, data = Basis(problem), problem.data
    n_varying = np.count_nonzero(data.moments.feature_marginals()[2])
    is_resolved = basis.error <= WANTED_ACCURACY and basis.n_centred == min(
        n_varying, data.moments.n_rows - 1
    )
    if is_resolved:
        return basis
    remeasured = Basis(problem, data.rows)
    return basis if basis.error < remeasured.error == math.inf else remeasured


def _nullity(data: GappyColumns, settings: Settings, workers: Workers) -> int:
    """Count the ways in which the features that vary are exactly collinear in all the rows."""
    with suppress(ValueError), Workers(workers.n_threads) as quiet:  # one bad group's values
        table = data.table(slice(None))
        whole = Data(table.measure(quiet, correlations=True), table.schema, table)
        problem = Quadratic.of(
            Route(whole, quiet), settings._replace(l2_penalty=0.0, learning_rate=None)
        )
        return int(np.count_nonzero(problem.scaling.scale)) - _basis(problem).rank
    return 0
