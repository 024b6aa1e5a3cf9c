"""NumPy views of a frame's columns of numbers, taken by each library's own, fastest means."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

import numpy as np
from narwhals.stable.v2 import Implementation

from gdcore._base.arrays import Array
from gdcore._base.tuning import MOST_ROWS_COPIED

# The types that NumPy can view, as each library names them.
_INTEGERS = {f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)}
_IN_POLARS = {"Float32", "Float64", *_INTEGERS}
_IN_PANDAS = {"boolean", *_IN_POLARS}  # with a mask
_IN_ARROW = {"float", "double", *map(str.lower, _INTEGERS)}
# The dtypes that Polars' types convert to.
IN_NUMPY = {name: np.dtype(name.lower()) for name in _IN_POLARS} | {"Boolean": np.dtype(bool)}


def is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def views_of(column: Any, library: Implementation) -> list[Array]:
    """Return a view of each chunk. There are none if it has a null, or a type that NumPy lacks."""
    if library is Implementation.POLARS:
        if column.null_count() or type(column.dtype).__name__ not in _IN_POLARS:
            return []
        chunks = [column] if column.n_chunks() == 1 else column.get_chunks()
        return [chunk.to_numpy() for chunk in chunks]
    if library is Implementation.PYARROW:
        has_views = not column.null_count and str(column.type) in _IN_ARROW
        return [chunk.to_numpy() for chunk in column.chunks] if has_views else []
    if library is not Implementation.PANDAS:
        return []
    if is_plain(dtype := column.dtype):
        return [column.to_numpy()]
    if hasattr(dtype, "pyarrow_dtype"):
        return views_of(column.array.__arrow_array__(), Implementation.PYARROW)
    has_view = dtype.name in _IN_PANDAS and not column.array.isna().any()
    return [column.array.to_numpy(dtype.numpy_dtype)] if has_view else []


def plain_or_own(column: Any, library: Implementation) -> Any:
    """Return a column as an array if that is a view or a short copy, and otherwise as it is."""
    views = views_of(column, library)
    if len(views) == 1:
        return views[0]
    return np.concatenate(views) if views and len(column) <= MOST_ROWS_COPIED else column


class Chunked:
    """A column in several arrays. A slice is copied only if it crosses from one to the next."""

    def __init__(self, chunks: list[Array]) -> None:
        self._chunks, self._starts = chunks, [0, *accumulate(map(len, chunks))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, rows: slice, /) -> Array:
        (start, stop, _), starts = rows.indices(len(self)), self._starts
        places = range(bisect_right(starts, start) - 1, bisect_left(starts, stop))
        parts = [self._chunks[k][max(start - starts[k], 0) : stop - starts[k]] for k in places]
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [self._chunks[0][:0]])
