"""What X is: one array or sparse matrix, read by position, or columns by name."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from gdcore._base.arrays import Array
from gdcore._inputs.arrays import as_array
from gdcore._inputs.kinds import PLAIN, is_dask
from gdcore._inputs.labels import NamedMatrix, by_name, is_dict, is_labelled, row_by_name
from gdcore._inputs.sparse import from_scipy, is_sparse
from gdcore._kernels.lists import to_array
from gdcore._tables.csr import Csr
from gdcore._tables.schema import Schema

# Columns by name, as the caller holds them: only those that are used are checked and converted.
Columns: TypeAlias = dict[str, Any]
Given: TypeAlias = Array | Csr | NamedMatrix | Columns


def read(X: Any, schema: Schema | None) -> Given:
    """Return X in one of the `Given` forms. `schema` is the fitted model's, if there is one."""
    if isinstance(X, Csr | NamedMatrix):
        return X
    has_levels = schema is not None and schema.levels is not None
    if schema and has_levels and isinstance(X, np.ndarray) and X.ndim == 2:
        return _by_position(X.T, schema)
    if is_sparse(X):
        if has_levels:
            raise TypeError(
                "X is a sparse matrix, but the model has category columns. Pass a frame."
            )
        return from_scipy(X)
    if isinstance(X, list | tuple):
        if not has_levels and (numbers := to_array(X)) is not None:
            return numbers
        if has_levels or any(map(is_labelled, X)):
            return _read_labelled_rows(X, schema)
    elif is_dict(X):
        _check_has_names(schema)
        return by_name(X.keys(), X.values())
    elif is_dask(X):
        raise TypeError("X must be in memory here: it is a Dask collection. Compute it first.")
    elif not isinstance(X, PLAIN):
        from gdcore._inputs import frames  # here for start-up time: it loads Narwhals

        if (data := frames.read(X)) is not None:
            return data
    return as_array(X, "X")


def _read_labelled_rows(rows: Sequence[Any], schema: Schema | None) -> Given:
    if any(map(is_dict, rows)):
        _check_has_names(schema)
    wanted = schema and schema.names
    named = [row_by_name(row, wanted) if is_labelled(row) else None for row in rows]
    first = next((row for row in named if row is not None), None)
    if first is None and not (schema and schema.levels):
        return as_array([list(row) if is_labelled(row) else row for row in rows], "X")
    columns: Columns = {} if rows else dict.fromkeys(wanted or (), ())
    for number, (row, values) in enumerate(zip(rows, named, strict=True)):
        if values is None:
            cells = np.array(row, dtype=object).ravel()
            values = _by_position(
                cells, schema if schema and wanted else Schema(0, tuple(first or ()))
            )
        for name, value in values.items():
            if name not in columns:
                columns[name] = [None] * len(rows)  # which stands for a missing value
            columns[name][number] = value
    return columns


def _by_position(values: Array, schema: Schema) -> Columns:
    schema.check_width(len(values))
    return by_name(schema.names or (), values)


def is_labelled_row(X: Any) -> bool:
    return is_labelled(X) and not holds_columns(X)


def holds_columns(X: Any) -> bool:
    """Whether X is a dict of columns, as opposed to a dict that is one row."""
    return is_dict(X) and any(
        hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1)
        for value in X.values()
    )


def _check_has_names(schema: Schema | None) -> None:
    if schema is not None and schema.names is None:
        raise ValueError(
            "X is a dict, but the model was fitted without column names. Pass a list or an array."
        )
