"""Fits: the result of fit_groups and fit_windows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import warn
from gdcore._display.tables import Display, printable, shown_rows
from gdcore._fits.many import Results
from gdcore._inference.small_fits import predict_by_group
from gdcore._inputs.numeric import Groups, gappy_columns, groups_of
from gdcore._inputs.reading import is_labelled_row
from gdcore._inputs.variables import Variables
from gdcore._tables.schema import Names, Schema, listed

MOST_SHOWN_FEATURES, MOST_SHOWN_FITS = 6, 12


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """An entry or a row for each group or window. What its rows cannot determine is NaN."""

    __module__ = "gdcore"

    coef: Floats
    std_error: Floats
    intercept: Floats
    r_squared: Floats
    n_samples: Array
    feature_names: Names | None
    _key_columns: dict[str, Array]
    _lines: Floats | None

    def __post_init__(self) -> None:
        for value in *vars(self).values(), *self._key_columns.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        return len(self.coef)

    @cached_property
    def keys(self) -> Array | None:
        """Each fit's key, or tuple of keys. It is None for windows without `by`."""
        columns = list(self._key_columns.values())
        if len(columns) < 2:
            return columns[0] if columns else None
        lists = (list(each) if each.dtype.kind in "mM" else each.tolist() for each in columns)
        keys: Array = np.fromiter(zip(*lists, strict=True), object, len(self))
        keys.flags.writeable = False
        return keys

    def to_dict(self) -> dict[str, Any]:
        """Return a new column for each key and each result, to make any data frame from."""
        results: dict[str, Array] = {"intercept": self.intercept}
        for kind in "coef", "std_error":
            names = (f"{kind}_{term}" for term in self._terms)
            results |= zip(names, getattr(self, kind).T, strict=True)
        results |= {"r_squared": self.r_squared, "n_samples": self.n_samples}
        keys = {"key_" * (name in results) + name: each for name, each in self._key_columns.items()}
        return {name: _exported(column) for name, column in (keys | results).items()}

    def predict(self, X: Any, by: Any = None) -> Any:
        """Predict each row with its own group's line. A frame's keys are found by name.

        It is NaN for a row with a missing value or an unseen key, and where the group's rows do not
        determine it.
        """
        if self._lines is None:
            raise TypeError("Only fits by group can predict. For windows, use coef and intercept.")
        if is_labelled_row(X):
            return float(self.predict([X], by if by is None or isinstance(by, str) else [by])[0])
        names = list(self._key_columns)
        if len(names) > 1 and isinstance(by, list | np.ndarray) and {*map(type, by)} == {tuple}:
            by = dict(zip(names, zip(*by, strict=True), strict=False))  # as `keys` has them
        if by is None:  # a list as long as X could be taken for the keys themselves
            by = names[0] if len(names) == 1 else names
        variables = Variables.of((X, None, None), by=by)
        variables = variables.matching(Schema(self.coef.shape[1], self.feature_names))
        keys = variables.keys["by"]
        if len(keys) != len(names):
            raise ValueError(f"by must give {len(names)} key column(s): it gives {len(keys)}.")
        keys = {name: keys[name] for name in names} if set(keys) == set(names) else keys
        data, groups = (
            gappy_columns(variables, self.coef.shape[1]),
            groups_of(keys, variables.n_rows),
        )
        if any(np.isinf(column).any() for column in data.columns):
            raise data.infinity()
        found = np.array([*(self._places.get(key, -1) for key in groups.identities()), -1])
        if unseen := listed(map(groups.describe, np.flatnonzero(found[:-1] < 0).tolist())):
            warn(UserWarning(f"No group was fitted for {unseen}. Such rows are predicted as NaN."))
        return predict_by_group(self._lines, found[groups.codes], data)

    def __repr__(self) -> str:
        return self._display().as_text()

    def _repr_html_(self) -> str:
        return self._display().as_html()

    @cached_property
    def _places(self) -> dict[object, int]:
        identities = Groups(np.empty(0), self._key_columns).identities()
        return {key: place for place, key in enumerate(identities)}

    @property
    def _terms(self) -> Names:
        return Schema(self.coef.shape[1], self.feature_names).terms_of(range(self.coef.shape[1]))

    def _display(self) -> Display:
        is_grouped, terms = self._lines is not None, self._terms[:MOST_SHOWN_FEATURES]

        def row(fit: int) -> list[str]:
            keys = [printable(str(column[fit])) for column in self._key_columns.values()]
            values = self.intercept[fit], *self.coef[fit, : len(terms)], self.r_squared[fit]
            cells = [*keys, *(f"{value:.5g}" for value in values), f"{self.n_samples[fit]:,}"]
            return cells if is_grouped else [str(fit), *cells]

        names = ["row"] * (not is_grouped) + [*self._key_columns, "intercept", *terms]
        footer = f"{len(self):,} {'groups' if is_grouped else 'windows'}"
        if n_hidden := self.coef.shape[1] - len(terms):
            footer += f"; {n_hidden} more features are not shown"
        heading = [*map(printable, names), "r_squared", "n_samples"]
        return Display(heading, shown_rows(len(self), row, MOST_SHOWN_FITS), [footer])


def fits_of(results: Results, schema: Schema, groups: Groups | None) -> Fits:
    keys = groups.values if groups else {}
    if groups and results.lines is None:  # each window has its last row's keys
        has_gaps = groups.codes.min(initial=0) < 0
        keys = {
            name: (_with_gap(values) if has_gaps else values).take(groups.codes)
            for name, values in keys.items()
        }
    coef, std_error, intercept, r_squared, n_samples, _, lines = results
    return Fits(coef, std_error, intercept, r_squared, n_samples, schema.names, keys, lines)


def _exported(column: Array) -> Any:
    """Return a copy in a form that every library of data frames takes."""
    if column.dtype.kind in "mM" and np.datetime_data(column.dtype)[0] in ("h", "m", "s"):
        return column.astype(f"{column.dtype.kind}8[ms]")
    return column.tolist() if column.dtype.kind in "OUT" else column.copy()


def _with_gap(values: Array) -> Array:
    """Append a missing value, which the code -1 takes."""
    if values.dtype.kind in "mM":
        return np.append(values, np.array("NaT", values.dtype))
    with_none: Array = np.fromiter([*values.tolist(), None], object, len(values) + 1)
    return with_none
