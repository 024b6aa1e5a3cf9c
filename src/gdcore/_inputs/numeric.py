"""Variables as plain numbers with gaps, and their keys in sorted order."""

from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gdcore._base.arrays import Array
from gdcore._base.errors import ColumnTypeError, renumbering
from gdcore._inputs.arguments import as_column
from gdcore._inputs.columns import (
    Column,
    is_plain_array,
    keys_of,
    kind_of,
    missing_rows,
    take,
    to_array,
)
from gdcore._inputs.labels import NamedMatrix
from gdcore._inputs.variables import Variables, columns_of
from gdcore._tables.checks import check_weights
from gdcore._tables.csr import Csr
from gdcore._tables.doubles import as_float64
from gdcore._tables.gappy import GappyColumns
from gdcore._tables.keys import Keys
from gdcore._tables.levels import as_level
from gdcore._tables.schema import Schema


class Groups(NamedTuple):
    """Each row's group, or -1 if it lacks a key, and each key column's value in every group."""

    codes: Array
    values: dict[str, Array]

    @property
    def n_groups(self) -> int:
        return len(next(iter(self.values.values())))

    def describe(self, group: int) -> str:
        return " ".join(f"{name}={values[group]}" for name, values in self.values.items())

    def identities(self) -> list[tuple[object, ...]]:
        """Return each group's keys in a form that is equal whichever library held them."""
        levels = (map(_identity, values) for values in self.values.values())
        return list(zip(*levels, strict=True))


def gappy_columns(variables: Variables, most_features: int) -> GappyColumns:
    """Convert the features, and any y and weights. Gaps that NaN cannot mark get a weight of 0."""
    data = variables.features
    if isinstance(data, Csr):
        raise TypeError("X must be dense here: it is sparse. Pass X.toarray().")
    features = columns_of(data)
    if not features:
        raise ValueError("X has no features beside the columns that other arguments name.")
    if len(features) > most_features:
        raise ValueError(
            f"X may have at most {most_features} features here: it has {len(features):,}. With "
            "more, call `fit` on each part."
        )
    labelled = {f"Column {name!r} of X": column for name, column in features.items()}
    labelled |= {} if variables.y is None else {"y": variables.y}
    columns, gaps = zip(*map(_numbers, labelled.values(), labelled), strict=True)
    weights = None
    if variables.weights is not None:
        weights, gap = _numbers(variables.weights, "sample_weight")
        weights, gaps = as_float64(weights), (*gaps, gap)
        check_weights(np.where(np.isnan(weights), 0, weights), 0)
    for gap in gaps:
        if gap is not None:
            weights = np.where(gap, 0.0, 1.0 if weights is None else weights)
    names = tuple(features) if isinstance(data, dict | NamedMatrix) else None
    return GappyColumns(list(columns), weights, Schema(len(features), names))


def groups_of(by: dict[str, Column], n_rows: int) -> Groups:
    """Number the groups in the sorted order of their keys."""
    is_missing = np.logical_or.reduce([missing_rows(each, or_blank=True) for each in by.values()])
    rows = np.flatnonzero(~is_missing) if is_missing.any() else None
    columns = {name: each if rows is None else take(each, rows) for name, each in by.items()}
    own = [keys_of(column, name) for name, column in columns.items()]
    keys = reduce(Keys.crossed, own)
    values, ranks = {}, []
    for (name, column), each in zip(columns.items(), own, strict=True):
        distinct, codes = (
            _plain(to_array(take(column, each.first_rows))),
            each.codes[keys.first_rows],
        )
        values[name] = distinct[codes]
        ranks.append(_ranks(distinct, name)[codes])
    order = np.lexsort(ranks[::-1])
    codes = np.argsort(order).astype(np.int32).take(keys.codes)
    if rows is not None:
        codes, known = np.full(n_rows, -1, np.int32), codes
        codes[rows] = known
    return Groups(codes, {name: each[order] for name, each in values.items()})


def _numbers(column: Any, label: str) -> tuple[Array, Array | None]:
    """Return a column as an array, and the rows that are missing if it cannot hold NaN."""
    if is_plain_array(column):
        return column, None
    if kind_of(column) == "category":
        raise ColumnTypeError(f"{label} must hold numbers here: it is a category.")
    is_missing = missing_rows(column)
    rows = np.flatnonzero(~is_missing) if is_missing.any() else None
    with renumbering(lambda row: row if rows is None else rows[row]):
        values = as_column(column if rows is None else take(column, rows), label)[:]
    if values.dtype.kind == "O":  # long integers
        is_whole = all(type(value) is int and abs(value) < 2**63 for value in values)
        values = values.astype(np.int64) if is_whole else as_float64(values)
    if rows is None:
        return values, None
    is_float = values.dtype.kind == "f"
    whole = np.full(len(column), np.nan if is_float else 0, values.dtype)
    whole[rows] = values
    return whole, None if is_float else is_missing


def _identity(key: object) -> object:
    """Decimals and instants are equal as they are, and print in many ways."""
    return key if isinstance(key, Decimal) or getattr(key, "tzinfo", None) else as_level(key)


def _plain(values: Array) -> Array:
    """Give objects that are all integers or all floats that dtype."""
    if values.dtype.kind != "O" or set(map(type, values)) not in ({int}, {float}, {bool}):
        return values
    plain = np.array(values.tolist())
    return plain if plain.tolist() == values.tolist() else values


def _ranks(distinct: Array, name: str) -> Array:
    try:
        order = (
            np.argsort(distinct)
            if distinct.dtype.kind != "O"
            else sorted(range(len(distinct)), key=distinct.tolist().__getitem__)
        )
    except TypeError as error:
        raise TypeError(
            f"The keys in {name!r} must have one type, so that they can be sorted: {error}."
        ) from None
    return np.argsort(order)
