"""A table as it comes: its features, target, weights and keys, any of which may have gaps."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gdcore._base.arrays import Array
from gdcore._inputs.arguments import (
    Rows,
    as_column,
    check_is_2d,
    flattened,
    labelled_parts,
    names_columns,
    training_table,
)
from gdcore._inputs.columns import (
    Column,
    coded,
    column_of,
    is_plain_array,
    kind_of,
    missing_rows,
    number_in_text,
    take,
)
from gdcore._inputs.dask_order import in_memory
from gdcore._inputs.labels import NamedMatrix
from gdcore._inputs.lookup import as_names, named_columns, own_columns
from gdcore._inputs.reading import Given, read
from gdcore._inputs.row_order import check_same_labels
from gdcore._tables.checks import check_length, check_moments_fit
from gdcore._tables.csr import Csr
from gdcore._tables.schema import Schema
from gdcore._tables.table import MOST_FEATURES, SomeRows, Table

TextCounts = dict[str, Counter[object]]  # how many rows have each value, in each text column


class Variables(NamedTuple):
    """The columns that a call uses, as the caller holds them. All have `n_rows` rows."""

    features: Given
    y: "Column | None"
    weights: "Column | None"
    keys: dict[str, dict[str, Column]]  # by argument, and then by name
    target: str | None  # y's name, if it has one
    n_rows: int

    @classmethod
    def of(cls, rows: Rows, features: Any = None, **keys: Any) -> "Variables":
        """Look up the arguments that name columns. `features` is by default all the others."""
        X, y, weights = rows
        data = _read(X)
        given = {"y": y, "sample_weight": weights} | {name: as_names(keys[name]) for name in keys}
        if isinstance(data, NamedMatrix) and any(map(names_columns, given.values())):
            data = data.by_column()
        n_rows, frame = _length(data), data if isinstance(data, dict) else None

        named: set[str] = set()
        found, labelled = {}, labelled_parts(X=X)
        for argument, value in given.items():
            value, n_keys = in_memory(value, argument, X), n_rows if argument in keys else None
            if columns := named_columns(frame, value, argument, n_keys):
                named.update(columns)
            else:
                columns = own_columns(value, argument)
                labelled |= labelled_parts(
                    **{argument: value if hasattr(value, "iloc") else columns}
                )
            if len(columns) > 1 and argument not in keys:
                raise ValueError(f"{argument} must be one column here: it has {len(columns)}.")
            found[argument] = {name: _vector(columns[name], argument, n_rows) for name in columns}
        check_same_labels(labelled)
        target, y = next(iter(found.pop("y").items()), (None, None))
        weights = next(iter(found.pop("sample_weight").values()), None)
        if target in named and target in names_columns(features):
            raise ValueError(f"features includes the target, {target!r}.")
        data = _chosen(data, features, named)
        if isinstance(data, dict):
            data = {name: _vector(data[name], f"Column {name!r} of X", n_rows) for name in data}
        is_unnamed = target == "y" and target not in named
        return cls(data, y, weights, found, None if is_unnamed else target, n_rows)

    def matching(self, schema: Schema) -> "Variables":
        """Keep a fitted model's features: by name if both have names, and otherwise by place."""
        if isinstance(self.features, Csr):
            return self
        columns = columns_of(self.features)
        if schema.names and not isinstance(self.features, np.ndarray):
            columns = {name: columns[name] for name in schema.select(columns, ignores_others=True)}
        schema.check_width(len(columns))
        return self._replace(features=dict(columns))

    def missing_rows(self, *, in_floats: bool = True) -> Array:
        """Flag the rows that lack a value. Without `in_floats`, skip the plain numeric features."""
        columns = [column for each in self.keys.values() for column in each.values()]
        columns += [each for each in (self.y, self.weights) if each is not None]
        is_missing, data = np.zeros(self.n_rows, bool), self.features
        if isinstance(data, dict):
            columns += [each for each in data.values() if in_floats or not is_plain_array(each)]
        elif in_floats and isinstance(data, Csr):
            rows, _, values = data.triples()
            is_missing[rows[values != values]] = True
        elif in_floats:
            matrix: Any = data.matrix if isinstance(data, NamedMatrix) else data
            is_missing |= np.not_equal(matrix, matrix).any(axis=1)
        for column in columns:
            is_missing |= missing_rows(column, or_blank=True)
        return is_missing

    def usable_rows(self, is_missing: Array) -> Array | None:
        """Return the rows that are not missing and have a weight other than 0. None is all."""
        is_used = ~is_missing
        if self.weights is not None:
            rows = np.flatnonzero(is_used) if is_missing.any() else None
            is_used[~is_missing] = as_column(_source(self.weights, rows), "sample_weight")[:] != 0
        return None if is_used.all() else np.flatnonzero(is_used)

    def table(self, rows: Array | None, schema: Schema | None = None) -> tuple[Table, TextCounts]:
        """Return some rows, or with None all, as a table in which text is a category."""
        data: Any = self.features
        if rows is not None and isinstance(data, Csr):
            data = data.take(rows)
        elif rows is not None and not isinstance(data, dict):
            data = columns_of(data)
        counts: TextCounts = {}
        if isinstance(data, dict):
            data = dict(data)
            for name, column in data.items():
                data[name] = _source(column, rows)
                if kind_of(column) == "text":
                    data[name] = found = coded(data[name], f"Column {name!r} of X")
                    _, firsts, sizes = np.unique(found.codes, return_index=True, return_counts=True)
                    counts[name] = Counter(dict(zip(found.values_at(firsts), sizes, strict=True)))
        weights = None if self.weights is None else _source(self.weights, rows)
        return training_table(data, _source(self.y, rows), weights, schema), counts


def check_levels(schema: Schema) -> None:
    """Refuse more features than moments can hold, naming the category that has most of them."""
    if schema.levels and schema.n_features > MOST_FEATURES:
        name, levels, _ = max(schema.spans(), key=lambda column: len(column[1] or ()))
        raise ValueError(
            f"X has over {MOST_FEATURES:,} features, with {len(levels or ()):,} levels in column "
            f"{name!r}. Pass that as absorb, or leave it out."
        )
    check_moments_fit(schema.n_features)


def check_text(counts: TextCounts) -> None:
    """Refuse text that is mostly numbers, which as a category would fit another model."""
    for name, values in counts.items():
        if (example := number_in_text(values.items())) is not None:
            raise TypeError(
                f"Column {name!r} of X is text, as in {example!r}, but most of it reads as "
                "numbers. Convert it to numbers or, if it is a category, give it that dtype."
            )


def columns_of(data: Given) -> Mapping[str, Any]:
    if isinstance(data, np.ndarray):
        return {f"x{j}": column for j, column in enumerate(data.T)}
    assert not isinstance(data, Csr)
    return data.by_column() if isinstance(data, NamedMatrix) else data


def _read(X: Any) -> Given:
    """A matrix that can hold text or masks is taken by column."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and (X.dtype == object or np.ma.is_masked(X)):
        return dict(columns_of(X))
    data = read(X, None)
    if isinstance(data, np.ndarray):
        check_is_2d(data)
    return data


def _length(data: Given) -> int:
    if isinstance(data, dict):
        return len(next(iter(data.values()), ()))
    if isinstance(data, Csr):
        return data.n_rows
    return len(data.matrix if isinstance(data, NamedMatrix) else data)


def _vector(value: Any, name: str, n_rows: int) -> Column:
    column = column_of(value, name)
    if isinstance(column, np.ndarray):
        column = flattened(column, name, may_be_several=False)
    check_length(column, name, n_rows, "X")
    return column


def _chosen(data: Given, features: Any, named: set[str]) -> Given:
    """Return the `features`: by name for a frame, and by place for a matrix."""
    if features is None and isinstance(data, dict):
        return {name: data[name] for name in data if name not in named}
    if features is None:
        return data
    if isinstance(data, Csr):
        raise TypeError("features cannot choose columns of a sparse matrix. Slice it first.")
    columns, prefix = columns_of(data), "x" * isinstance(data, np.ndarray)
    listing = [features] if isinstance(features, str | int) else list(features)
    names = [each if isinstance(each, str) else f"{prefix}{each}" for each in listing]
    return named_columns(columns, names, "features")


def _source(column: Any, rows: Array | None) -> Any:
    if rows is None:
        return column
    return SomeRows(column, rows) if is_plain_array(column) else take(column, rows)
