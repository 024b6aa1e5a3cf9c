"""Questions about one column as the caller holds it: a series, an array or a list."""

import re
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np

from gdcore._base.arrays import Array
from gdcore._inputs import frames
from gdcore._inputs.categories import Coded, encode, is_missing
from gdcore._inputs.kinds import PLAIN
from gdcore._inputs.views import is_plain, views_of
from gdcore._tables.keys import Keys

Column: TypeAlias = "Array | nw.Series[Any]"
Kind: TypeAlias = Literal["numbers", "category", "text", "other"]

# A number as people type it: perhaps with a currency, a percent sign, groups or a decimal comma.
_TYPED_NUMBER = re.compile(
    r"\s*[-+\N{MINUS SIGN}(]?\s*(?:[A-Z]{0,2}[$£¥¢\u20a0-\u20bf])?\s*[-+]?"
    r"(?:\d+(?:[.,'\s]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
    r"\s*[%$£¥¢\u20a0-\u20bf]?\)?\s*"
)
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def column_of(value: Any, name: str) -> Column:
    """Return a series if it has a dtype of its library's own, and otherwise an array."""
    if isinstance(value, list | tuple):
        items: Array = np.fromiter(value, object, len(value))  # so no number becomes text
        return items
    series = None if isinstance(value, PLAIN) else frames.series_of(value, name)
    if series is None or isinstance(getattr(series.to_native(), "dtype", None), np.dtype):
        array: Array = np.asanyarray(value if series is None else series.to_native())
        return array
    return series.alias("values")  # Polars would take some names for patterns


def missing_rows(column: Column, or_blank: bool = False) -> Array:
    """Flag the nulls, NaN, NaT and masked values; and empty text, as Arrow reads an empty cell."""
    found: Any
    if or_blank and kind_of(column) == "text":
        found = missing_rows(column)
        if isinstance(column, nw.Series):
            return np.asarray(found | (column == "").fill_null(False).to_numpy().astype(bool))
        blank = np.equal(column, "", out=np.zeros_like(found), where=~found)
        return np.asarray(found | blank)
    if isinstance(column, nw.Series):
        if not (column.null_count() or column.dtype.is_float()):
            return np.zeros(len(column), bool)
        if views := views_of(column.to_native(), column.implementation):
            return np.concatenate(list(map(np.isnan, views)))
        found = column.is_null()
        if column.dtype.is_float():
            found |= column.is_nan().fill_null(False)
        return np.asarray(found.to_numpy(), bool)
    values = np.ma.getdata(column)
    if values.dtype.kind == "O" and not set(map(type, values)) <= {str, int}:
        found = np.fromiter(map(is_missing, values), bool, len(values))
    else:
        found = values != values if values.dtype.kind in "fmMT" else np.zeros(len(values), bool)
    return found | np.ma.getmaskarray(column) if np.ma.is_masked(column) else np.asarray(found)


def is_plain_array(column: Column) -> bool:
    """Whether it is an array of numbers without a mask, in which only NaN can be missing."""
    return type(column) is np.ndarray and is_plain(column.dtype)


def kind_of(column: Column) -> Kind:
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "O":
            return "text" if str in set(map(type, column.flat)) else "numbers"
        if column.dtype.kind in "UT":
            return "text"
        return "numbers" if column.dtype.kind in "fiub" else "other"
    if column.dtype in (nw.Categorical, nw.Enum):
        return "category"
    if column.dtype == nw.String:
        return "text"
    return "numbers" if frames.holds_numbers(column) else "other"


def take(column: Column, rows: Array) -> Column:
    """Return some rows, none of which is masked."""
    return np.ma.getdata(column)[rows] if isinstance(column, np.ndarray) else column[rows]


def to_array(column: Column) -> Array:
    if isinstance(column, np.ndarray):
        return column
    has_dtype = _converts(column) and not getattr(column.dtype, "time_zone", None)
    return column.to_numpy() if has_dtype else np.array(column.to_list(), object)


def coded(column: Column, label: str) -> Coded:
    """Return a column of any type as a category."""
    if isinstance(column, np.ndarray):
        return encode(column, label)
    found = frames.feature(column, label, is_category=True)
    assert isinstance(found, Coded)
    return found


def keys_of(column: Column, label: str) -> Keys:
    """Return the keys of a column of any type, in which no value is missing."""
    if isinstance(column, nw.Series) and (column.dtype.is_temporal() or column.dtype.is_numeric()):
        if column.implementation.is_polars() and column.dtype.is_temporal():
            column = column.to_native().to_physical().to_numpy()
        elif _converts(column):
            column = column.to_numpy()
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiubmM":
        return Keys.of(column)
    return Keys.of(coded(column, label).codes)


def _converts(series: "nw.Series[Any]") -> bool:
    """Whether NumPy has a dtype that holds all of it."""
    return series.dtype not in (nw.Decimal, nw.Int128, nw.UInt128)


def number_in_text(counts: Iterable[tuple[object, int]]) -> str | None:
    """If most of a text column reads as numbers, return a value to show: an odd one, if any is.

    `counts` has each distinct value, and its number of rows.
    """
    n_rows, n_numbers, texts = 0, 0, []
    for value, count in counts:
        if isinstance(value, str):
            texts.append(value)
        n_rows += count
        n_numbers += count * bool(_TYPED_NUMBER.fullmatch(str(value)))
    if 2 * n_numbers <= n_rows:
        return None
    return next((text for text in texts if not _PLAIN_NUMBER.fullmatch(text)), texts[0])
