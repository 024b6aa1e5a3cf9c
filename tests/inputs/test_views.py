"""Columns in chunks, with masks or in Arrow's memory give a plain array's results, uncopied."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import noisy_plane

from gdcore import LinearRegression, fit_groups, regress
from gdcore._inputs.views import Chunked

pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])


@given(st.lists(st.integers(0, 4), min_size=1), st.integers(0, 20), st.none() | st.integers(0, 20))
def test_slices_of_chunks(sizes, start, stop):
    whole = np.arange(sum(sizes))
    chunked = Chunked(np.split(whole, np.cumsum(sizes)[:-1]))
    assert_array_equal(chunked[start:stop], whole[start:stop], strict=True)


def in_chunks(columns):
    return pa.Table.from_batches(pa.table(columns).to_batches(len(columns["y"]) // 7))


def with_masks(columns):
    return pd.DataFrame({name: pd.array(values) for name, values in columns.items()})


CONTAINERS = {
    "Arrow": in_chunks,
    "Polars": lambda columns: pl.from_arrow(in_chunks(columns), rechunk=False),
    "pandas, Arrow dtypes": lambda columns: in_chunks(columns).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "pandas, nullable": with_masks,
}


@pytest.mark.parametrize("contain", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("n_rows", [70, 30_000])
@pytest.mark.parametrize("has_gap", [False, True])
def test_results_are_those_of_arrays(contain, n_rows, has_gap):
    (X, y), rows = noisy_plane(n_rows, 2), np.arange(n_rows)
    columns = {"a": X[:, 0], "b": X[:, 1].astype("f4"), "t": 2**60 + rows**2, "g": rows % 3, "y": y}
    if has_gap:
        X[n_rows // 2, 0] = np.nan
    for call in (
        lambda table: regress(table, "y", cluster="g").std_error,
        lambda table: fit_groups(table, "y", "g").coef,
    ):
        assert_allclose(call(contain(columns)), call(columns), 1e-9)


@pytest.mark.parametrize("contain", CONTAINERS.values(), ids=CONTAINERS)
def test_long_columns_are_not_copied_whole(contain):
    X, y = noisy_plane(2_000_000, 1)
    table, model = contain({"x": X[:, 0].copy(), "y": y}), LinearRegression(n_threads=1)
    model.fit(table, "y")
    tracemalloc.start()
    model.fit(table, "y")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < y.nbytes / 2
