"""`regress` on rows in memory: drop, absorb, fit, and then score the rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import RowError, renumbering, warn
from gdcore._base.settings import Settings
from gdcore._base.workers import Workers
from gdcore._fits.effects import absorb, count_effects, in_places, singletons
from gdcore._fits.fit import fit_route
from gdcore._inference.covariance import Errors
from gdcore._inference.estimates import Estimates
from gdcore._inference.inference import Inference
from gdcore._inference.sandwich import Scores
from gdcore._inputs.columns import keys_of, take
from gdcore._inputs.variables import Variables, check_levels, check_text
from gdcore._kernels.moments import BareMoments
from gdcore._solve.data import Data
from gdcore._solve.route import Route
from gdcore._solve.stopping import UNTIL_SETTLED
from gdcore._tables.keys import Keys
from gdcore._tables.schema import listed
from gdcore._tables.table import Table

# The power of 1 - leverage that divides a squared residual (MacKinnon and White, 1985).
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
MISSING = "with a missing value"


class Request(NamedTuple):
    errors: str  # "classical", one of LEVERAGE_POWERS, "HAC" or "clustered"
    lags: int
    level: float
    settings: Settings


class _Sample(NamedTuple):
    rows: Array | None  # of the caller's that are used; None is all
    table: Table
    moments: BareMoments
    factors: dict[str, Keys]
    dropped: dict[str, int]  # how many rows, by cause


def regress_in_memory(variables: Variables, request: Request, workers: Workers) -> Estimates:
    if request.errors == "HAC" and request.lags >= variables.n_rows:
        raise ValueError(f"lags must be under the {variables.n_rows} rows: got {request.lags}.")
    # The first pass notices NaN at no cost, so plain features are searched only after that. But
    # who is alone in a group depends on what is missing.
    try:
        is_missing = variables.missing_rows(in_floats=bool(variables.keys["absorb"]))
        sample = _sample(variables, is_missing, workers)
    except RowError:
        sample = _sample(variables, variables.missing_rows(), workers)
    rows, table, moments, factors, dropped = sample
    places, total_std = None, None
    if factors:
        data, places, total_std = absorb(table, moments, list(factors.values()), workers)
    else:
        data = Data(moments, table.schema, table)
    inference = fitted(data, request.settings, workers, count_effects(list(factors.values())))
    table, scores = data.rows, Scores.of(inference)
    residuals = scores.residuals(table, workers)

    def in_table_order(values: Array) -> Array:
        return values if places is None else in_places(values, places)

    def errors_of(scores: Scores) -> Errors:
        if clusters := _keys(variables, "cluster", rows):
            keys = [each._replace(codes=in_table_order(each.codes)) for each in clusters.values()]
            middles = [
                scores.by_cluster(table, residuals, each, workers) for each in with_pairs(keys)
            ]
            counts = {name: each.n_levels for name, each in clusters.items()}
            rank = _clustered_rank(inference, factors.values(), clusters.values())
            return clustered(middles, counts, table.n_samples, rank)
        if request.errors == "HAC":
            positions = in_table_order(np.arange(table.n_samples) if rows is None else rows)
            middle = scores.by_window(table, residuals, positions, request.lags, workers)
            return robust(f"HAC errors with {request.lags} lags", middle, inference)
        middle = scores.by_row(table, residuals, LEVERAGE_POWERS[request.errors], workers)
        return robust(f"{request.errors} errors", middle, inference)

    errors = sandwich(request, inference, scores, errors_of)
    estimates = inference.estimates(0, request.level, errors, total_std)
    by_row = residuals if places is None else residuals.take(places)
    if rows is not None:
        by_row, used = np.full(variables.n_rows, np.nan), by_row
        by_row[rows] = used
    absorbed = ", ".join(f"{name} ({keys.n_levels:,} levels)" for name, keys in factors.items())
    estimates = replace(estimates, target=variables.target, residuals=by_row)
    return annotated(estimates, dropped, [f"Absorbed {absorbed}"] * bool(factors))


def sandwich(
    request: Request, inference: Inference, scores: Scores, errors_of: Callable[[Scores], Errors]
) -> Errors | None:
    """Score the rows along the basis and, if rounding then hides a term, along the terms too."""
    if request.errors == "classical" or not len(scores.coordinates.coef):
        return None
    errors = errors_of(scores)
    if not errors.hides(inference.terms):
        return errors
    on_terms = scores._replace(on_coordinates=True, loadings=inference.terms.loadings)
    return errors._replace(of_terms=errors_of(on_terms).middle)


def fitted(data: Data, settings: Settings, workers: Workers, n_effects: int = 0) -> Inference:
    trained = fit_route(Route(data, workers), data.moments.n_rows, settings, UNTIL_SETTLED)
    inference = Inference(trained, data, workers, n_effects)
    for warning in trained.warnings:
        warn(warning)
    return inference


def robust(name: str, middle: Floats, inference: Inference) -> Errors:
    is_corrected = name.startswith(("HC1", "HAC"))
    return Errors(
        name, inference.df, middle * (inference.moments.n_rows / inference.df) ** is_corrected
    )


def with_pairs(clusters: Sequence[Keys]) -> list[Keys]:
    """Return one clustering, or two and their intersection."""
    return [*clusters, clusters[0].crossed(clusters[1])] if len(clusters) > 1 else [*clusters]


def clustered(middles: list[Floats], counts: dict[str, int], n_rows: int, rank: int) -> Errors:
    """Combine the middles of `with_pairs` (Cameron, Gelbach and Miller, 2011), as fixest does."""
    name, least = min(counts.items(), key=lambda item: item[1])
    if least < 2:
        raise ValueError(f"Clustered errors need at least 2 clusters: {name} has {least}.")
    middle = middles[0] if len(middles) == 1 else middles[0] + middles[1] - middles[2]
    factor = least / (least - 1) * (n_rows - 1) / (n_rows - rank)
    listing = " and ".join(f"{name} ({count:,} clusters)" for name, count in counts.items())
    most_restrictions = sum(counts.values()) - len(counts)
    return Errors(f"Errors clustered by {listing}", least - 1, factor * middle, most_restrictions)


def annotated(estimates: Estimates, dropped: dict[str, int], notes: list[str]) -> Estimates:
    """Add the dropped rows, and warn of any term that the errors leave without a variance."""
    if causes := ", ".join(f"{count:,} {cause}" for cause, count in dropped.items() if count):
        notes = [f"Rows dropped: {causes}", *notes]
    is_lost = np.isnan(estimates.std_error) & ~np.isnan(estimates.estimate)
    if lost := listed(compress(estimates.terms, is_lost)):
        warn(
            UserWarning(
                f"These errors leave no positive variance for {lost}, whose standard error is NaN. "
                "There are too few clusters, or the residuals that it depends on are all 0."
            )
        )
    return replace(estimates, n_dropped=sum(dropped.values()), notes=(*notes, *estimates.notes))


def _clustered_rank(
    inference: Inference, factors: Collection[Keys], clusters: Collection[Keys]
) -> int:
    """Effects that are nested in a cluster cost its sums no degree of freedom."""
    free = [each for each in factors if not any(map(each.is_nested_in, clusters))]
    if len(free) == len(factors):
        return inference.rank
    return inference.basis.rank + (count_effects(free) or 1)


def _sample(variables: Variables, is_missing: Array, workers: Workers) -> _Sample:
    """Choose the rows, and measure them."""
    rows = variables.usable_rows(is_missing)
    factors = _keys(variables, "absorb", rows)
    dropped = {MISSING: int(is_missing.sum())}
    if factors and (is_alone := singletons(list(factors.values()))).any():
        dropped["alone in a group"], kept = int(is_alone.sum()), np.flatnonzero(~is_alone)
        rows = kept if rows is None else rows[kept]
        factors = {name: Keys.of(keys.codes[kept]) for name, keys in factors.items()}
    if not (variables.n_rows if rows is None else len(rows)):
        causes = "".join(f", {count:,} {cause}" for cause, count in dropped.items() if count)
        raise ValueError(
            f"There is nothing to fit: no row is left of {variables.n_rows:,}{causes}."
        )
    with renumbering(lambda row: row if rows is None else rows[row]):
        table, text = variables.table(rows)
        check_text(text)
        check_levels(table.schema)
        return _Sample(
            rows, table, table.measure(workers, correlations=not factors), factors, dropped
        )


def _keys(variables: Variables, argument: str, rows: Array | None) -> dict[str, Keys]:
    return {
        name: keys_of(column if rows is None else take(column, rows), argument)
        for name, column in variables.keys[argument].items()
    }
