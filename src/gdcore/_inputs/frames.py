"""pandas, Polars and Arrow data, through Narwhals. Columns are viewed or converted in blocks."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import get_pandas, get_pyarrow

from gdcore._base.arrays import Array
from gdcore._base.errors import ColumnTypeError, RowError
from gdcore._base.tuning import LEAST_COLUMNS_COPIED, MOST_ROWS_COPIED
from gdcore._inputs.arrays import as_array
from gdcore._inputs.categories import Coded, SparseColumn, encode, missing_level
from gdcore._inputs.kinds import is_stream
from gdcore._inputs.labels import NamedMatrix, by_name
from gdcore._inputs.views import IN_NUMPY, Chunked, is_plain, plain_or_own, views_of
from gdcore._kernels.lists import LONG
from gdcore._tables.table import Source

Series: TypeAlias = "nw.Series[Any]"

# Earlier versions of pyarrow cannot convert all the types that are read here.
OLDEST_ARROW = 16


def read(X: Any) -> Array | NamedMatrix | dict[str, Any] | None:
    """Return a frame as a matrix or by column, a series as one row, and None for anything else."""
    data = _wrap(X, "X")
    if isinstance(data, nw.Series):
        return as_array(data.to_numpy(), "X")
    if data is not None and (found := _as_matrix(data)) is not None:
        return NamedMatrix(tuple(by_name(data.columns, data.columns)), *found)
    return None if data is None else columns(data, "X")


def _as_matrix(frame: "nw.DataFrame[Any]") -> tuple[Array, Array | None] | None:
    """Return a frame of numbers as a view, or as a copy if it is short, which is faster.

    If its dtypes differ, the copy has doubles, and each column's own dtype comes with it.
    """
    native, is_short = frame.to_native(), len(frame) <= MOST_ROWS_COPIED
    if frame.implementation.is_pandas():
        kinds = native.dtypes.tolist()
        dtypes = {
            kind: kind if is_plain(kind) and kind.itemsize <= 8 else None for kind in set(kinds)
        }
    elif is_short and frame.implementation.is_polars():
        kinds = list(map(type, native.dtypes))  # they hash faster than their instances
        dtypes = {kind: IN_NUMPY.get(kind.__name__) for kind in set(kinds)}
    else:
        return None
    if not dtypes or any(dtype is None for dtype in dtypes.values()):
        return None
    if len(dtypes) == 1:
        row = None if is_short else native.iloc[:1]  # two views of it would share memory
        is_cheap = row is None or np.may_share_memory(row.to_numpy(), row.to_numpy())
        return (native.to_numpy(), None) if is_cheap else None
    if not is_short or len(kinds) < LEAST_COLUMNS_COPIED:
        return None
    matrix = native.to_numpy(np.float64) if frame.implementation.is_pandas() else native.to_numpy()
    own = np.array(list(map({kind: np.dtype(dtypes[kind]).char for kind in dtypes}.get, kinds)))
    is_exact = (
        matrix.dtype == np.float64 and max(matrix.max(initial=0), -matrix.min(initial=0)) < LONG
    )
    return (matrix, own) if is_exact else None


def columns(value: Any, name: str) -> dict[str, Any] | None:
    """Return a frame's columns by name, and None for anything else."""
    data = _wrap(value, name)
    if not isinstance(data, nw.DataFrame):
        return None
    # Wrapping a column takes longer than fitting a few hundred rows of it, so plain ones are not.
    native, library = data.to_native(), data.implementation
    found: Iterable[Any]
    if library.is_pandas():
        found = (each for _, each in native.items())
    elif library.is_polars() or library.is_pyarrow():
        found = native if library.is_polars() else native.columns
    else:
        found = data.iter_columns()
    return by_name(data.columns, (plain_or_own(each, library) for each in found), name)


def series_of(value: Any, name: str) -> "Series | None":
    """Return a series or a frame's only column, and None for anything else."""
    data = _wrap(value, name)
    if not isinstance(data, nw.DataFrame):
        return data
    if data.shape[1] != 1:
        raise ValueError(f"{name} must be one column: it has {data.shape[1]}.")
    return data.get_column(data.columns[0])


def series_column(value: Any, name: str) -> Source | None:
    series = series_of(value, name)
    return None if series is None else _column(series, name)


def holds_numbers(series: Series) -> bool:
    is_sparse = hasattr(getattr(series.to_native(), "dtype", None), "fill_value")
    dtype = series.dtype
    return dtype.is_numeric() or dtype == nw.Boolean or is_sparse or _needs_cast(series)


def feature(
    value: Any, label: str, is_category: bool | None
) -> Source | Coded | SparseColumn | None:
    """Return a series as a column of X, and None for anything else."""
    series = _wrap(value, label)
    if not isinstance(series, nw.Series):
        return None
    native = series.to_native()
    stored = getattr(native, "dtype", None)
    if is_plain(stored) and not is_category:
        return np.asarray(native)
    if is_category or (is_category is None and series.dtype in (nw.Categorical, nw.Enum)):
        return _coded(series, label)._replace(orders=lambda: _declared_orders(series))
    fill = getattr(stored, "fill_value", None)  # only pandas' sparse columns have one
    if isinstance(fill, Number | np.bool_) and fill == 0:
        array = native.array
        values = as_array(array.sp_values, label)
        # Long integers would not stay exact among other columns' floats.
        if values.dtype.kind == "f" or np.abs(values).max(initial=0) < LONG:
            return SparseColumn(len(array), array.sp_index.indices, values)
    return _column(series, label)


def _coded(series: Series, label: str) -> Coded:
    native = series.to_native()
    if not len(series):
        return encode([], label)
    if series.null_count():
        raise missing_level(label, _first_null(series))
    if series.implementation.is_pandas_like():
        if hasattr(native.dtype, "pyarrow_dtype"):
            chunks = native.array.__arrow_array__()
            return _coded(nw.from_native(chunks, series_only=True), label)
        codes = native.array.codes if hasattr(native.dtype, "categories") else native.factorize()[0]
        return Coded(codes, lambda rows: native.iloc[rows].tolist())
    if series.dtype not in (nw.Categorical, nw.Enum, nw.String):
        return encode(series.to_list(), label)
    if series.implementation.is_pyarrow():
        arrow, coded = get_pyarrow(), native.dictionary_encode()
        if any(chunk.dictionary.is_null(nan_is_null=True).true_count for chunk in coded.chunks):
            return encode(coded.to_pylist(), label)  # which raises only if a row has that level
        wide = arrow.dictionary(arrow.int32(), coded.type.value_type)  # for all the chunks' levels
        whole = coded.cast(wide).unify_dictionaries().combine_chunks()
        codes, take = whole.indices.to_numpy(), whole.take
        return Coded(_signed(codes), lambda rows: take(rows).to_pylist())
    coded = series.cast(nw.Categorical()).to_native() if series.dtype == nw.String else native
    return Coded(_signed(coded.to_physical().to_numpy()), lambda rows: native[rows].to_list())


def _declared_orders(series: Series) -> list[list[Any]]:
    """Return the levels in the order that the dtype declares: once, or for each Arrow chunk.

    Polars' Categorical and an unordered Arrow dictionary only list them as they came.
    """
    native = series.to_native()
    stored = getattr(native, "dtype", None)
    if (categories := getattr(stored, "categories", None)) is not None:
        is_declared = series.implementation.is_pandas_like() or series.dtype == nw.Enum
        return [categories.to_list()] if is_declared else []
    if hasattr(stored, "pyarrow_dtype"):
        native = native.array.__arrow_array__()
    if not getattr(getattr(native, "type", None), "ordered", False):
        return []
    return [chunk.dictionary.drop_null().to_pylist() for chunk in native.chunks if len(chunk)]


def _first_null(series: Series) -> int:
    renamed = series.alias("values")  # Polars would take some names for patterns
    return int(renamed.is_null().arg_true()[0])


def _signed(codes: Array) -> Array:
    if codes.dtype.kind == "i":
        return codes
    return codes.view(f"i{codes.itemsize}") if codes.itemsize >= 4 else codes.astype(np.int32)


def _wrap(value: Any, name: str) -> "nw.DataFrame[Any] | Series | None":
    if isinstance(value, nw.Series):
        return value
    arrow = get_pyarrow()
    if arrow and int(arrow.__version__.partition(".")[0]) < OLDEST_ARROW and _is_arrow(value):
        raise ImportError(
            f"{name} is Arrow data, which needs pyarrow {OLDEST_ARROW} or later: "
            f"this is version {arrow.__version__}. Upgrade pyarrow."
        )
    if arrow and isinstance(value, arrow.RecordBatch):
        value = arrow.table(value)
    elif arrow and isinstance(value, arrow.DictionaryArray):
        value = arrow.chunked_array([value])
    elif (pandas := get_pandas()) and isinstance(value, pandas.Categorical):
        value = pandas.Series(value)
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame) or is_stream(value):
        raise TypeError(
            f"{name} must be in memory here: it is a lazy table or a stream. Collect it first, or "
            "make this call on each of its batches."
        )
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _is_arrow(value: Any) -> bool:
    """Whether it is one of pyarrow's objects, or a pandas column with an Arrow dtype."""
    dtype = getattr(value, "dtype", None)
    return type(value).__module__.startswith("pyarrow") or hasattr(dtype, "pyarrow_dtype")


def _column(series: Series, label: str) -> Source:
    """Return a view of a numeric series if it has one, else a source that converts its slices."""
    native = series.to_native()
    stored = getattr(native, "dtype", None)
    if is_plain(stored):
        return np.asarray(native)  # a null is NaN here, which the kernels notice at no cost
    if len(series) == 0:  # an empty chunk's type is only a guess
        return np.empty(0)
    if views := views_of(native, series.implementation):
        return views[0] if len(views) == 1 else Chunked(views)
    needs_cast = _needs_cast(series)
    if hasattr(stored, "fill_value") and native.hasnans:
        raise RowError(f"{label} has a missing value", native.isna().to_numpy().argmax(), ".")
    if hasattr(stored, "fill_value") or series.dtype in (nw.Object, nw.String):
        return as_array(series.to_numpy(), label)  # which names the first value that is no number
    if not holds_numbers(series):
        raise ColumnTypeError(
            f"{label} must hold numbers: its type is {series.dtype if stored is None else stored}. "
            "Convert it to numbers, or leave it out."
        )
    if series.null_count():
        raise RowError(f"{label} has a null", _first_null(series), ".")
    if needs_cast and (series.cast(nw.Float64).abs().max()) >= LONG:
        return as_array(np.array(series.to_list(), dtype=object), label)
    return _Converted(series, needs_cast)


def _needs_cast(series: Series) -> bool:
    """Whether its numbers are of a type that NumPy lacks. Narwhals knows only some of Arrow's."""
    native, arrow = series.to_native(), get_pyarrow()
    is_arrow = series.implementation.is_pyarrow()
    stored = native.type if is_arrow else getattr(native.dtype, "pyarrow_dtype", None)
    if stored is not None and (arrow.types.is_decimal(stored) or arrow.types.is_float16(stored)):
        return True
    return series.dtype in (nw.Decimal, nw.Int128, nw.UInt128)


class _Converted:
    """A series that has no NumPy view, converted a slice at a time."""

    def __init__(self, series: Series, needs_cast: bool) -> None:
        self._series, self._needs_cast = series, needs_cast

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, rows: slice, /) -> Array:
        part = self._series[slice(*rows.indices(len(self)))]
        return (part.cast(nw.Float64) if self._needs_cast else part).to_numpy()
