"""From the arguments of a public call to a Table."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import ColumnTypeError, RowError
from gdcore._inputs.arrays import as_array
from gdcore._inputs.categories import Coded, SparseColumn, encode, n_rows, table_of
from gdcore._inputs.dask_order import in_memory
from gdcore._inputs.kinds import PLAIN, library_of
from gdcore._inputs.labels import NamedMatrix, by_name, is_dict
from gdcore._inputs.reading import Given, holds_columns, is_labelled_row, read
from gdcore._inputs.row_order import check_row_labels
from gdcore._inputs.sparse import is_sparse
from gdcore._tables.checks import check_length, check_weights
from gdcore._tables.csr import Csr
from gdcore._tables.dense import DenseTable
from gdcore._tables.doubles import as_float64
from gdcore._tables.schema import Names, Schema, listed
from gdcore._tables.sparse import SparseTable
from gdcore._tables.table import SomeRows, Source, Table

Rows: TypeAlias = tuple[Any, Any, Any]  # X, y and the weights, as the caller gave them


class Explaining:
    """Within it, an error about one column of a frame goes on to list all that are at fault.

    The cures are for X's own library, unless X is a batch from another `library`.
    """

    def __init__(self, rows: Rows, schema: Schema | None = None, library: str = "") -> None:
        self._rows, self._schema, self._library = rows, schema, library

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or not isinstance(error, RowError | ColumnTypeError):
            return
        from gdcore._inputs.diagnosis import faults_of  # here for start-up time: it loads Narwhals

        (X, y, sample_weight), schema, levels = self._rows, self._schema, None
        if not (hasattr(type(X), "columns") or holds_columns(X)):
            return
        data = read(X, None)
        columns = data.by_column() if isinstance(data, NamedMatrix) else data
        if not isinstance(columns, dict):
            return
        if schema and schema.names:
            levels = [name for name, found, _ in schema.spans() if found is not None]
            used = {*schema.names, *names_columns(y), *names_columns(sample_weight)}
            columns = {name: columns[name] for name in columns if name in used}
        if faults := faults_of(columns, levels, self._library or library_of(X)):
            *start, end = error.args
            error.args = *start, "\n- ".join([f"{end} All the columns at fault:", *faults])


def training_table(
    X: Any, y: Any, sample_weight: Any, schema: Schema | None = None, ignores_others: bool = True
) -> Table:
    """Check X, y and the sample weights. If there is a `schema`, X must have its features."""
    check_target(y)
    data: Given
    named = None
    if type(X) is type(y) is np.ndarray and sample_weight is schema is None:  # nothing has labels
        data = as_array(X, "X")
    else:
        y, sample_weight = in_memory(y, "y", X), in_memory(sample_weight, "sample_weight", X)
        check_row_labels(labelled_parts(X=X, y=y, sample_weight=sample_weight))
        data = read(X, schema)
        if (named := names_columns(y)) or names_columns(sample_weight):
            data, y, sample_weight = _take_named(data, y, sample_weight)
    if isinstance(data, np.ndarray):
        check_is_2d(data)
    targets, n_targets, target_names = _targets(y, schema)
    weights = None if sample_weight is None else as_column(sample_weight, "sample_weight")
    features, found = _features(data, schema, ignores_others)
    if schema is None and n_targets > 1:
        found = found._replace(n_targets=n_targets, target_names=target_names)
    elif named and n_targets == 1:
        found = found._replace(lone_target=named[0])
    return _table(features, found, targets, weights)


def query_table(X: Any, schema: Schema) -> tuple[Table, bool]:
    """Check what `predict` was given. Also say whether it is one row, and not a table of rows."""
    is_one_row = is_labelled_row(X)
    if schema.levels and isinstance(X, list | tuple | np.ndarray) and len(X) and not is_one_row:
        is_one_row = isinstance(X[0], str) or not hasattr(X[0], "__len__")
    if not is_one_row and is_dict(X):
        check_row_labels(labelled_parts(X=X))
    data = read([X] if is_one_row else X, schema)
    if is_one_row and isinstance(data, np.ndarray):
        data = data[0]
    if isinstance(data, np.ndarray) and data.ndim != 2:
        if data.ndim != 1:
            raise ValueError(f"X must be one feature vector, or 2-D: its shape is {data.shape}.")
        if schema.n_features == 1 < len(data):
            raise ValueError(
                f"X is one row of {len(data)} features, but LinearRegression is expecting 1. To "
                "predict several rows, pass [[x1], [x2], ...] or X.reshape(-1, 1)."
            )
        data, is_one_row = data[np.newaxis], True
    table = _table(*_features(data, schema, ignores_others=True), [], None)
    return table, is_one_row or (is_sparse(X) and X.ndim == 1)


def query_weights(X: Any, sample_weight: Any, table: Table) -> Floats:
    """Check the weights of a query's rows: one number, a column, or the name of one in X."""
    if names_columns(sample_weight):
        is_one_row = is_labelled_row(X)
        sample_weight = _take_named(read([X] if is_one_row else X, None), None, sample_weight)[2]
    elif isinstance(sample_weight, Real):
        sample_weight = np.full(table.n_samples, sample_weight)
    check_row_labels({"X": X, "sample_weight": sample_weight} if table.n_samples > 1 else {})
    weights = as_float64(as_column(sample_weight, "sample_weight")[:])
    check_length(weights, "sample_weight", table.n_samples, "X")
    check_weights(weights, 0)
    return weights


def as_column(value: Any, name: str, may_be_several: bool = False) -> Source:
    """Return one value per sample, given as (n,) or (n, 1). `may_be_several` allows (n, k)."""
    if isinstance(value, SomeRows):
        return value
    if not isinstance(value, PLAIN):
        from gdcore._inputs import frames  # here for start-up time: it loads Narwhals

        if (source := frames.series_column(value, name)) is not None:
            return source
    values: Array = flattened(as_array(value, name), name, may_be_several)
    return values


def flattened(values: Any, name: str, may_be_several: bool) -> Any:
    """Return an array of shape (n,) or (n, 1), NumPy's or Dask's, as (n,)."""
    if values.ndim == 1 or (may_be_several and values.ndim == 2 and values.shape[1] != 1):
        return values
    if values.shape[1:] != (1,):
        shapes = "(n,) or (n, k)" if may_be_several else "(n,) or (n, 1)"
        raise ValueError(f"{name} must have shape {shapes}: its shape is {values.shape}.")
    return values[:, 0]


def names_columns(value: Any) -> list[str]:
    """Return the columns of X that y or sample_weight names, if it is given that way."""
    if isinstance(value, str):
        return [value]
    is_names = isinstance(value, (list, tuple)) and all(isinstance(item, str) for item in value)
    return list(value) if is_names else []


def labelled_parts(**arguments: Any) -> dict[str, Any]:
    """Name each argument, or each column of one that is a dict, since each may have an index."""
    parts: dict[str, Any] = {}
    for name, value in arguments.items():
        if is_dict(value):
            parts |= {f"{name}[{key!r}]": value[key] for key in value}
        else:
            parts[name] = value
    return parts


def check_is_2d(X: Array) -> None:
    if X.ndim != 2:
        advice = "Reshape your data: one feature is [[x1], [x2], ...]."
        raise ValueError(
            f"X must be 2-D, with one row per sample: its shape is {X.shape}. "
            + (advice if any(X.shape) else "It is empty.")
        )


def check_target(y: Any) -> None:
    if y is None:
        raise ValueError("LinearRegression requires y to be passed, but the target y is None.")


def _take_named(data: Given, y: Any, sample_weight: Any) -> tuple[Given, Any, Any]:
    """Look up whichever of y and the weights is a name, and return the other columns too."""
    named = {*names_columns(y), *names_columns(sample_weight)}
    if (
        isinstance(data, NamedMatrix)
        and len(data.names) > len(data.matrix)
        and named < {*data.names}
    ):
        chosen = {name: data.column(data.names.index(name)) for name in named}
        return data.without(named), *_take_named(chosen, y, sample_weight)[1:]  # as it is wide
    if isinstance(data, NamedMatrix):
        data = data.by_column()
    if not isinstance(data, dict):
        raise TypeError("y and sample_weight may name columns only if X is a data frame.")
    features, found = dict(data), []
    for argument, value in ("y", y), ("sample_weight", sample_weight):
        for name in (names := names_columns(value)):
            if name not in data:
                raise ValueError(
                    f"{argument} names the column {name!r}, which X lacks: it has {listed(data)}."
                )
            features.pop(name, None)
        if len(names) > 1:
            value = by_name(names, map(data.get, names), argument)
        found.append(data[names[0]] if len(names) == 1 else value)
    return features, found[0], found[1]


def _features(data: Given, wanted: Schema | None, ignores_others: bool) -> tuple[Any, Schema]:
    """Return X as a Csr, a converted NamedMatrix, or a list of one matrix or of columns."""
    features: Any
    if isinstance(data, np.ndarray):
        features, found = [data], Schema(data.shape[1])
        if data.dtype.kind == "O" and len(data):  # only some of its columns hold long integers
            features = [as_array(column.tolist(), "X") for column in data.T]
    elif isinstance(data, NamedMatrix):
        if wanted and (wanted.levels or wanted.names not in (None, data.names)):
            return _features(data.by_column(), wanted, ignores_others)
        features = [data.matrix] if data.dtypes is None else data
        found = Schema(len(data.names), data.names)
    elif isinstance(data, Csr):
        features, found = data, Schema(data.n_features)
    else:
        names = tuple(wanted.select(data, ignores_others) if wanted else data)
        features = []
        for j, name in enumerate(names):
            is_category = bool(wanted.levels and wanted.levels[j] is not None) if wanted else None
            features.append(_feature(data[name], name, is_category))
        for name, column in zip(names, features, strict=True):
            check_length(range(n_rows(column)), f"Column {name!r}", n_rows(features[0]), "X")
        found = Schema(len(names), names)
    if wanted:
        wanted.check_width(found.n_features)
    if found.n_features == 0:
        shape = (len(data) if isinstance(data, np.ndarray) else 0, 0)
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return features, wanted or found


def _feature(value: Any, name: str, is_category: bool | None) -> Source | Coded | SparseColumn:
    """Convert a column of X. `is_category` is the model's choice; None leaves it to the dtype."""
    label = f"Column {name!r} of X"
    if isinstance(value, Coded | SomeRows):
        return value
    if not isinstance(value, PLAIN):
        from gdcore._inputs import frames  # here for start-up time: it loads Narwhals

        if (column := frames.feature(value, label, is_category)) is not None:
            return column
    return encode(value, label) if is_category else as_column(value, label)


def _table(features: Any, schema: Schema, targets: list[Source], weights: Source | None) -> Table:
    if isinstance(features, Csr):
        return SparseTable(features, schema, targets, weights)
    if isinstance(features, NamedMatrix):
        return DenseTable([features.matrix], schema, targets, weights, epsilons=features.epsilons)
    if {Coded, SparseColumn}.isdisjoint(map(type, features)):
        return DenseTable(features, schema, targets, weights)
    if weights is not None:
        check_length(weights, "sample_weight", n_rows(features[0]), "X")
    return table_of(features, schema, targets, weights)


def _targets(y: Any, wanted: Schema | None) -> tuple[list[Source], int, Names | None]:
    """Return y as one matrix or as columns, with their number and, for several, their names."""
    columns = None
    if not isinstance(y, (*PLAIN, SomeRows)):
        from gdcore._inputs import frames  # here for start-up time: it loads Narwhals

        columns = by_name(y.keys(), y.values(), "y") if is_dict(y) else frames.columns(y, "y")
    sources: list[Source]
    if columns is not None:
        names = tuple(wanted.select_targets(columns) if wanted else columns)
        sources = [as_column(columns[name], f"Column {name!r} of y") for name in names]
        n_targets = len(names)
    else:
        names, values = None, as_column(y, "y", may_be_several=True)
        n_targets = values.shape[1] if isinstance(values, np.ndarray) and values.ndim == 2 else 1
        if wanted and not len(values):  # an empty list has no particular width
            values, n_targets = np.empty((0, wanted.n_targets)), wanted.n_targets
        sources = [values]
    if n_targets != (wanted.n_targets if wanted else max(n_targets, 1)):
        expected = wanted.n_targets if wanted else "at least 1"
        raise ValueError(
            f"y has {n_targets} columns, but LinearRegression is expecting {expected}."
        )
    return sources, n_targets, names
