"""Tables from named columns of which some are categories or sparse.

A category column is a sparse block with one entry a row, so its one-hot columns are never built.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gdcore._base.arrays import Array
from gdcore._base.errors import RowError
from gdcore._kernels.codes import first_rows, write_features
from gdcore._tables.csr import Csr, from_triples
from gdcore._tables.keys import Keys
from gdcore._tables.levels import Levels, as_level
from gdcore._tables.schema import Schema
from gdcore._tables.sparse import SparseTable
from gdcore._tables.table import Source


class Coded(NamedTuple):
    """A category column: each row's code, from 0 up, and a way to read some rows' values."""

    codes: Array
    values_at: Callable[[Array], list[Any]]
    orders: Callable[[], Iterable[list[Any]]] = tuple  # all levels, as each chunk declares them


class SparseColumn(NamedTuple):
    """A sparse column: the rows that are not 0, and their values."""

    n_rows: int
    rows: Array
    values: Array


def n_rows(column: Source | Coded | SparseColumn) -> int:
    if isinstance(column, SparseColumn):
        return column.n_rows
    return len(column.codes if isinstance(column, Coded) else column)


def encode(values: Any, label: str) -> Coded:
    """Dictionary-encode a list or an array of any values."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub" and values.ndim == 1:
        if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
            raise missing_level(label, int(is_nan.argmax()))
        return Coded(Keys.of(values).codes, lambda rows: values[rows].tolist())
    is_plain = isinstance(values, np.ndarray) and values.dtype.kind not in "mM"
    items = values.tolist() if is_plain else list(values)  # `tolist` may turn times into integers
    codes: dict[Any, int] = defaultdict(count().__next__)
    try:
        coded = np.fromiter(map(codes.__getitem__, items), np.int64, len(items))
    except TypeError:
        raise TypeError(f"{label} must hold one level a row, such as text.") from None
    for item, code in codes.items():
        if is_missing(item):
            raise missing_level(label, int((coded == code).argmax()))
    return Coded(coded, lambda rows: [items[row] for row in rows])


def is_missing(item: object) -> bool:
    """NaN and NaT differ from themselves, and pandas' NA compares as NA."""
    return item is None or str(item == item) != "True"


def missing_level(label: str, row: int) -> RowError:
    return RowError(f"{label} has a missing value", row, ". Drop it, or give it a level.")


def table_of(
    columns: Sequence[Source | Coded | SparseColumn],
    schema: Schema,
    targets: list[Source],
    sample_weight: Source | None,
) -> SparseTable:
    """The table's schema has the given one's levels, and any others that have rows with weight."""
    n_samples = n_rows(columns[0])
    has_weight = None if sample_weight is None else sample_weight[:] > 0
    n_coded = sum(isinstance(column, Coded) for column in columns)
    indices, filled = np.empty((n_samples, n_coded), np.int32), 0
    levels, dense, triples, feature = [], {}, [], 0
    for column, (name, known, _) in zip(columns, schema.spans(), strict=True):
        found = None
        if isinstance(column, Coded):
            if not targets:  # a prediction has no use for the order
                column = Coded(column.codes, column.values_at)
            found, positions = _levels_in(column, name, known or Levels(), has_weight)
            write_features(column.codes, feature + positions, indices[:, filled])
            filled += 1
        elif isinstance(column, SparseColumn):
            triples.append((column.rows, np.full(len(column.rows), feature), column.values))
        else:
            dense[feature] = column
        levels.append(found)
        feature += 1 if found is None else len(found)

    csr = Csr(np.arange(n_samples + 1) * n_coded, indices.reshape(-1), None, feature)
    if triples:
        csr = from_triples([*triples, *[csr.triples()] * bool(n_coded)], n_samples, feature)
    schema = schema._replace(n_features=feature, levels=tuple(levels) if n_coded else None)
    return SparseTable(csr, schema, targets, sample_weight, dense)


def _levels_in(
    column: Coded, name: str, known: Levels, has_weight: Array | None
) -> tuple[Levels, Array]:
    """Return the levels, and each code's position among them: 0 if its rows have no weight."""
    codes = column.codes
    n_codes = int(codes.max(initial=-1)) + 1
    rows = first_rows(codes if has_weight is None else np.where(has_weight, codes, -1), n_codes)
    values = column.values_at(rows[rows >= 0])
    orders = column.orders() if values else ()  # an empty chunk's dtype is only a guess
    levels = known.including(Levels.of(values, orders), name)
    positions = np.zeros(n_codes, np.int32)
    positions[rows >= 0] = np.array([levels.find(as_level(value)) for value in values])
    return levels, positions
