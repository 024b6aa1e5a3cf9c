"""fit_groups and fit_windows: many small fits in one call."""

from typing import Any

from gdcore._api.estimator import LinearRegression, template_of
from gdcore._api.fits import Fits, fits_of
from gdcore._base.settings import Settings, count
from gdcore._base.workers import Workers
from gdcore._fits.many import MOST_SMALL_FEATURES
from gdcore._inference.small_fits import fit_each_group, fit_each_window
from gdcore._inputs.arguments import Rows, check_target
from gdcore._inputs.numeric import Groups, gappy_columns, groups_of
from gdcore._inputs.variables import Variables
from gdcore._tables.gappy import GappyColumns


def fit_groups(
    X: Any, y: Any, by: Any, sample_weight: Any = None, *, estimator: LinearRegression | None = None
) -> Fits:
    """Fit each group of rows as `estimator` would fit it alone. Groups come in sorted order.

    X holds numbers, and y and the weights are as for `fit`, with one target. `by` is a column's
    name, a list of names, or an array of any type. A row with a missing value or key is absent.

    >>> fits = fit_groups([[1], [2], [1], [2], [5]], [1, 3, 4, 3, 7], by=["a", "a", "b", "b", "c"])
    >>> fits.keys.tolist(), fits.coef.round(9).tolist()
    (['a', 'b', 'c'], [[2.0], [-1.0], [nan]])
    """
    settings = _settings(estimator)
    data, groups = _read((X, y, sample_weight), by)
    if groups is None:
        raise ValueError("by must give the groups: a column's name, a list of names, or an array.")
    with Workers.of(settings) as workers:
        return fits_of(fit_each_group(data, groups, settings, workers), data.schema, groups)


def fit_windows(
    X: Any,
    y: Any,
    window: int,
    sample_weight: Any = None,
    *,
    by: Any = None,
    min_rows: int | None = None,
    estimator: LinearRegression | None = None,
) -> Fits:
    """Fit the last `window` rows up to and including each row, within its group if there is a `by`.

    A window needs `min_rows` usable rows, by default all. One as long as the data expands, from
    `min_rows` on. The other arguments are as for `fit_groups`.

    >>> fit_windows([[1], [2], [3], [4]], [1, 2, 4, 8], window=2).coef.round(9).tolist()
    [[nan], [1.0], [2.0], [4.0]]
    """
    settings, window = _settings(estimator), count(window, "window", 1)
    if min_rows is not None and count(min_rows, "min_rows", 1) > window:
        raise ValueError(f"min_rows must be at most the window, {window}: got {min_rows}.")
    data, groups = _read((X, y, sample_weight), by)
    min_rows = min(int(min_rows or window), len(data.columns[0]) + 1)
    with Workers.of(settings) as workers:
        results = fit_each_window(data, groups, window, min_rows, settings, workers)
    return fits_of(results, data.schema, groups)


def _settings(estimator: object) -> Settings:
    if (template := template_of(estimator)).batch_size is not None:
        raise ValueError(
            "These fits keep only sums, and cannot replay batches. Leave batch_size unset."
        )
    return Settings.of(template)._replace(record_weights=False)


def _read(rows: Rows, by: Any) -> tuple[GappyColumns, Groups | None]:
    check_target(rows[1])
    variables = Variables.of(rows, by=by)
    data, keys = gappy_columns(variables, MOST_SMALL_FEATURES), variables.keys["by"]
    groups = groups_of(keys, variables.n_rows) if keys else None
    return data, groups
