"""Cutting Dask's X, y and sample weights into blocks of the same rows, or refusing to."""

import math
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
from dask.delayed import delayed

from gdcore._inputs.arguments import as_column, check_target, flattened, names_columns
from gdcore._inputs.dask_order import Origin, check_same_order, origin_in_memory, refuse
from gdcore._inputs.kinds import is_dask
from gdcore._tables.checks import check_length

# The steps that join partitions, by the start of their names. A persisted frame may hide any.
_JOINS = "Shuffle", "SetIndex", "SortValues", "Repartition", "Merge", "Join", "FromGraph"


def whole_rows(X: Any) -> Any:
    """Return X as a Dask frame, or as a Dask array whose blocks hold whole rows."""
    X = _without_xarray(X)
    if X.ndim != 2:
        raise ValueError(f"A Dask X must be 2-D, with one row per sample: it is {X.ndim}-D.")
    if math.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of features: call X.compute_chunk_sizes().")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def paired_blocks(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Return X, y and the weights for each block of rows. A column's name is passed along."""
    check_target(y)
    has_own_y, has_own_weights = (not (v is None or names_columns(v)) for v in (y, sample_weight))
    # Optimising X and y apart would fuse, and so repeat, the work that they have in common.
    # X alone may be optimised, which lets a Parquet reader skip the columns that are not used.
    blocks = _blocks(X, optimised=not (has_own_y or has_own_weights))
    ys, weights = [y] * len(blocks), [sample_weight] * len(blocks)
    if has_own_y:
        ys = _aligned(y, "y", X, blocks)
    if has_own_weights:
        weights = _aligned(sample_weight, "sample_weight", X, blocks)
    return list(zip(blocks, ys, weights, strict=True))


def _aligned(values: Any, name: str, X: Any, X_blocks: list[Any]) -> list[Any]:
    """Cut y or the weights into blocks like X's. Pairs of unknown size are checked when read."""
    ours, is_array = Origin.of(X, X_blocks[0].__dask_graph__()), isinstance(X, da.Array)
    if is_dask(values):
        values = _without_xarray(values)
        if isinstance(values, da.Array):
            values = flattened(values, name, may_be_several=name == "y")
            values = whole_rows(values) if values.ndim == 2 else values
        if block_sizes(X) is not None and block_sizes(values) is not None:
            check_length(values, name, len(X), "X")
            values = values.rechunk({0: block_sizes(X)})
        blocks = _blocks(values, optimised=False)
        theirs = Origin.of(values, blocks[0].__dask_graph__())
        both_have_indexes = not is_array and not isinstance(values, da.Array)
    else:
        blocks, theirs = _cut(values, name, X), origin_in_memory(values, ours)
        both_have_indexes = not is_array and hasattr(values, "iloc")

    check_same_order(name, ours, theirs, both_have_indexes)
    if len(blocks) != len(X_blocks):
        refuse(name, f"they are cut differently, into {len(blocks)} and {len(X_blocks)} blocks")
    if not both_have_indexes:
        return blocks
    check, were_apart = delayed(_with_same_index), ours.was_persisted_apart(theirs)
    return [
        check(block, X_block, name, were_apart, X.known_divisions)
        for block, X_block in zip(blocks, X_blocks, strict=True)
    ]


def _cut(values: Any, name: str, X: Any) -> list[Any]:
    """Cut data in memory as X is cut, if that is known. A frame keeps its index and names."""
    if not hasattr(values, "iloc") and not hasattr(values, "columns"):
        values = as_column(values, name, may_be_several=name == "y")[:]
    sizes = block_sizes(X) or (len(values),)
    check_length(values, name, sum(sizes), "X")
    rows = getattr(values, "iloc", values)
    edges = pairwise(accumulate(sizes, initial=0))
    return [delayed(rows[start:stop], traverse=False) for start, stop in edges]


def _with_same_index(values: Any, X: Any, name: str, were_apart: bool, has_divisions: bool) -> Any:
    """Return a partition of a vector, if its index shows that it holds the rows of X's."""
    index = X.index
    if not index.equals(values.index):
        refuse(name, "their indexes differ")
    if were_apart and len(index) > 1:
        # What came before `persist` cannot be seen. A join numbers each partition's rows afresh.
        is_counter = not has_divisions and index.equals(X.reset_index(drop=True).index)
        if is_counter or not index.is_unique:
            refuse(name, "they were persisted apart, and their index does not identify the rows")
    return values


def is_stored(X: Any) -> bool:
    """Whether X is only columns of Parquet files, whose rows are counted without reading them."""
    steps = () if isinstance(X, da.Array) else [type(step).__name__ for step in X.expr.walk()]
    return bool(steps) and all(step.startswith(("ReadParquet", "Projection")) for step in steps)


def _without_xarray(collection: Any) -> Any:
    return collection.data if hasattr(type(collection), "xindexes") else collection


def block_sizes(collection: Any) -> tuple[int, ...] | None:
    """The number of rows in each block, if that is known without computing."""
    if isinstance(collection, da.Array) and not math.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return None


def _blocks(collection: Any, optimised: bool) -> list[Any]:
    """Return the delayed blocks. A frame's get back the category columns that its dtypes promise.

    While Dask does not know a column's categories, each partition has its own. A shuffle may then
    return the column as plain values, and joining partitions lists the levels as they came.
    """
    blocks = collection.to_delayed(optimize_graph=optimised)
    if isinstance(collection, da.Array):
        return list(blocks.ravel())
    dtypes = collection.dtypes.tolist() if collection.ndim == 2 else [collection.dtype]
    categories = {j: dtype for j, dtype in enumerate(dtypes) if hasattr(dtype, "categories")}
    if not categories:
        return list(blocks)
    was_joined = any(type(step).__name__.startswith(_JOINS) for step in collection.expr.walk())
    return list(map(delayed(partial(_restored, categories, was_joined)), blocks))


def _restored(categories: dict[int, Any], was_joined: bool, partition: Any) -> Any:
    if partition.ndim == 1:
        return _as_category(partition, categories[0], was_joined)
    partition = partition.copy(deep=False)  # other tasks may be reading the original
    for j, dtype in categories.items():
        partition.isetitem(j, _as_category(partition.iloc[:, j], dtype, was_joined))
    return partition


def _as_category(column: Any, dtype: Any, was_joined: bool) -> Any:
    from dask.dataframe.utils import UNKNOWN_CATEGORIES  # optional: Dask arrays need no pandas
    from pandas import Categorical

    is_known = UNKNOWN_CATEGORIES not in dtype.categories
    if not hasattr(column.dtype, "categories"):
        return column.astype(dtype if is_known else "category")
    if was_joined and not is_known and not column.dtype.ordered:  # so nobody declared this order
        return column.cat.reorder_categories(Categorical(column.cat.categories).categories)
    return column
