"""PenaltySearchCV: the public estimator."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from gdcore._api.estimator import LinearRegression, fit_of, fitted_copy, template_of
from gdcore._api.moments import Moments, unwrap
from gdcore._api.sklearn import UNCHANGED, Alias, PenaltyName, Regressor
from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import NotFittedError, warn
from gdcore._base.settings import Settings, count
from gdcore._base.workers import Workers
from gdcore._display.models import display_model
from gdcore._fits.candidates import PENALTIES, Request, checked_values
from gdcore._fits.folds import of_parts, of_table, splits_of, splits_of_parts
from gdcore._fits.path import coefficient_path, plotted_features, plotted_penalty
from gdcore._fits.ridges import is_all_in_dual
from gdcore._fits.search import Search, results_of, search
from gdcore._inputs.arguments import Explaining, names_columns, training_table
from gdcore._inputs.kinds import is_dask, is_stream
from gdcore._solve.data import Data
from gdcore._solve.route import Route
from gdcore._solve.stopping import Stopping
from gdcore._tables.schema import Schema
from gdcore._tables.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_FOLDS = 5


class _Result(NamedTuple):
    estimator: LinearRegression
    search: Search


class PenaltySearchCV(Regressor):
    """Choose a LinearRegression's penalties by cross-validation, from one read of tall data.

    It gives the numbers of scikit-learn's `GridSearchCV` with `scoring="neg_mean_squared_error"`.

    Parameters
    ----------
    estimator : the LinearRegression whose other settings apply. None is `LinearRegression()`.
    l1_penalty, l2_penalty : a list of candidates, "auto" for 100 that span the useful range, or
        None to keep the estimator's. With neither given, l2_penalty is "auto".
    cv : a number of unshuffled folds, a scikit-learn splitter, or a list of (train, test) indices.
        None is 5 folds.

    >>> X, y = [[0], [1], [2], [3], [4], [20]], [0, 1, 2, 3, 4, 5]
    >>> PenaltySearchCV(l2_penalty=[0.01, 1, 100], cv=3).fit(X, y).best_params_
    {'l2_penalty': 100.0}
    """

    __module__ = "gdcore"

    _result: _Result | None = None

    def __init__(
        self,
        estimator: LinearRegression | None = None,
        *,
        l1_penalty: Iterable[float] | Literal["auto"] | None = None,
        l2_penalty: Iterable[float] | Literal["auto"] | None = None,
        cv: Any = DEFAULT_FOLDS,
    ) -> None:
        self.estimator = estimator
        self.l1_penalty = l1_penalty
        self.l2_penalty = l2_penalty
        self.cv = cv

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Score every candidate, then train the best on all rows. `groups` is for the splitter."""
        settings, grid, n_folds = self._checked()
        if isinstance(groups, str):
            raise TypeError(f"groups must hold one label per row: pass the column, not {groups!r}.")
        self._warn_if_ignored(groups)
        if is_dask(X):
            from gdcore._chunks import dask  # Dask is optional

            settings.for_moments()
            if n_folds is None:
                raise TypeError("With Dask data, cv must be a number of folds.")
            return self.fit_moments(map(Moments, dask.fold_moments(X, y, sample_weight, n_folds)))
        if is_stream(X):
            raise TypeError(
                "A search cannot cut a lazy table or a stream into folds. Collect it first, or "
                "pass `fit_moments` the Moments.from_rows of each part, such as a file or a filter."
            )
        with Explaining((X, y, sample_weight)), Workers(settings.n_threads) as workers:
            table = training_table(X, y, sample_weight)
            splits = n_folds or splits_of(
                self.cv, *_for_splitter(table, X, y), groups, table.n_samples
            )
            folds = of_table(table, splits, is_all_in_dual(table, settings, grid), workers)
            if folds.total is None:
                data = Data.measure(table, Stopping.of(settings), workers)
            else:
                data = Data(folds.total, table.schema, table)
            return self._adopt(search(folds, Route(data, workers), table.n_samples, settings, grid))

    def fit_moments(self, folds: Iterable[Moments], *, groups: Any = None) -> Self:
        """Search on the `Moments` of the data's parts, in place of its rows.

        If `cv` is a number, of any size, each part is held out in turn. A splitter or a list of
        indices splits the parts as it would rows, and `groups` has one label per part.
        """
        settings, grid, n_folds = self._checked()
        settings.for_moments()
        self._warn_if_ignored(groups)
        given = [folds] if isinstance(folds, Moments) else list(folds)
        if len(given) < 2 or not all(isinstance(part, Moments) for part in given):
            raise TypeError("folds must be two or more gdcore.Moments: one per part.")
        parts, n_samples = list(map(unwrap, given)), sum(part.n_samples for part in given)
        schema = reduce(Schema.including, (part.schema for part in parts))
        splits = None if n_folds else splits_of_parts(self.cv, groups, len(parts))
        held_out = of_parts([part.in_order_of(schema) for part in parts], splits)
        with Workers(settings.n_threads) as workers:
            assert held_out.total is not None
            route = Route(Data(held_out.total, schema), workers)
            return self._adopt(search(held_out, route, n_samples, settings, grid))

    def _adopt(self, result: Search) -> Self:
        best = fitted_copy(template_of(self.estimator), result.best)
        best.set_params(**result.results["params"][result.best_index])
        self._result = _Result(best, result)
        return self

    def _searched(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in PENALTIES if getattr(self, name) is not None}
        return given or {"l2_penalty": "auto"}

    def _checked(self) -> tuple[Settings, Request, int | None]:
        """Return the settings, the candidates, and the number of folds unless `cv` makes splits."""
        settings = Settings.of(template_of(self.estimator))
        grid = {name: checked_values(values, name) for name, values in self._searched().items()}
        cv = DEFAULT_FOLDS if self.cv is None else self.cv
        makes_splits = (hasattr(cv, "split") or hasattr(cv, "__iter__")) and not isinstance(cv, str)
        return settings, grid, None if makes_splits else count(cv, "cv", 2)

    def _has_penalty(self, name: str) -> bool:
        candidates = self._searched().get(name, [getattr(self.estimator, name, 0)])
        return not np.array_equal(candidates, [0])

    penalty = PenaltyName(_has_penalty)

    def _warn_if_ignored(self, groups: Any) -> None:
        if groups is not None and not hasattr(self.cv, "split"):
            warn(UserWarning("groups is ignored: cv must be a splitter like GroupKFold."))

    def predict(self, X: Any) -> Any:
        """Predict with the best estimator."""
        return self.best_estimator_.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the best estimator's R²."""
        return self.best_estimator_.score(X, y, sample_weight)

    def plot(self, axes: tuple[Axes, Axes] | None = None) -> tuple[Axes, Axes]:
        """Draw the held-out loss, and the coefficients on all rows, against the penalty.

        If both were searched, it is the one with more candidates, with the other at its best.
        """
        from gdcore._display import plot  # matplotlib is optional

        best, _, grid, results, coef_path = self._fitted.search
        name, schema, chosen = plotted_penalty(grid), best.model.schema, self.best_params_
        if coef_path is None:
            assert best.moments is not None
            with Workers(best.settings.n_threads) as workers:
                route = Route(Data(best.moments.bare, schema), workers)
                coef_path = coefficient_path(route, best, grid)
        is_plotted = [params | {name: chosen[name]} == chosen for params in results["params"]]
        rows = np.flatnonzero(is_plotted)[: len(grid[name])]
        losses = -results["mean_test_score"][rows], results["std_test_score"][rows]
        labels = schema.names_of(plotted_features(best.model))
        curves = plot.SearchCurves(name, grid[name], chosen[name], *losses, coef_path, labels)
        return plot.draw_search(curves, axes)

    @property
    def _fitted(self) -> _Result:
        if self._result is None:
            raise NotFittedError("This PenaltySearchCV is not fitted yet: call `fit` first.")
        return self._result

    @property
    def best_estimator_(self) -> LinearRegression:
        """The estimator with the best penalties, fitted on all rows."""
        return self._fitted.estimator

    @property
    def best_index_(self) -> int:
        """The best candidate's place in `cv_results_`."""
        return self._fitted.search.best_index

    @property
    def best_params_(self) -> dict[str, float]:
        return dict(self.cv_results_["params"][self.best_index_])

    @property
    def best_score_(self) -> float:
        """Minus the best candidate's held-out mean squared error, averaged over the folds."""
        return float(self.cv_results_["mean_test_score"][self.best_index_])

    @property
    def cv_results_(self) -> dict[str, Any]:
        """Columns with one entry per candidate, as in GridSearchCV but without the times."""
        return self._fitted.search.results

    @property
    def n_splits_(self) -> int:
        return sum(key.startswith("split") for key in self.cv_results_)

    @property
    def coef_(self) -> Floats:
        """The best estimator's slopes, in the data's own units."""
        return self.best_estimator_.coef_

    @property
    def intercept_(self) -> Any:
        """The best estimator's prediction where every feature is 0."""
        return self.best_estimator_.intercept_

    @property
    def n_features_in_(self) -> int:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.best_estimator_.feature_names_in_

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds only plain data and public classes."""
        attributes = vars(self).copy()
        if attributes.pop("_result", None):
            best, (_, best_index, grid, results, coef_path) = self._fitted
            scores = [results[f"split{k}_test_score"].tolist() for k in range(self.n_splits_)]
            listed = None if coef_path is None else coef_path.tolist()
            attributes["_search_1"] = best, best_index, grid, scores, listed
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if saved := vars(self).pop("_search_1", None):
            best, best_index, grid, scores, listed = saved
            results, coef_path = results_of(grid, np.array(scores)), listed and np.array(listed)
            self._result = _Result(best, Search(fit_of(best), best_index, grid, results, coef_path))

    def _repr_html_(self) -> str | None:
        if self._result is None:
            return None
        best, loss = self._fitted.search.best.model, -self.best_score_
        choice = (
            f"The best of {len(self.cv_results_['params']):,} candidates on {self.n_splits_} "
            f"folds, with a held-out loss of {loss:.6g}:"
        )
        return display_model(best, [choice, repr(self.best_estimator_)]).as_html()

    def __sklearn_is_fitted__(self) -> bool:
        return self._result is not None

    def set_fit_request(
        self, *, sample_weight: Alias = UNCHANGED, groups: Alias = UNCHANGED
    ) -> Self:
        """Say whether meta-estimators pass each of these to `fit`, or under which name."""
        return self._request("fit", sample_weight=sample_weight, groups=groups)

    def _get_default_requests(self) -> Any:
        request = super()._get_default_requests()
        request.fit.add_request(param="groups", alias=True)
        return request


def _for_splitter(table: Table, X: Any, y: Any) -> tuple[Any, Any]:
    """Give a splitter what it can read: rows that it can count, and y's values if y is a name."""
    if names_columns(y):
        y = np.column_stack([source[:] for source in table.targets]).squeeze()
    return X if hasattr(X, "shape") else np.empty((table.n_samples, 0)), y
