import numpy as np
import pytest
from numpy.testing import assert_allclose

from gdcore import regress

pd, pl, dd, duckdb = map(pytest.importorskip, ["pandas", "polars", "dask.dataframe", "duckdb"])

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": np.where(np.arange(300) % 50 == 7, np.nan, RANDOM.standard_normal(300)),
        "t": np.repeat(["p", None, "q", "r"], [100, 110, 50, 40]),
        "y": RANDOM.standard_normal(300),
        "w": RANDOM.integers(0, 4, 300),
        "firm": RANDOM.choice(list("abcdefghijklmnop"), 300),
        "day": pd.to_datetime(RANDOM.integers(0, 20, 300), unit="D"),
    }
)


@pytest.fixture(
    params=[
        lambda frame: dd.from_pandas(frame, npartitions=3),
        lambda frame: pl.concat(part.lazy() for part in pl.from_pandas(frame).iter_slices(50)),
        duckdb.from_df,
    ],
    ids=["dask", "polars", "duckdb"],
)
def lazy(request, monkeypatch):
    monkeypatch.setattr("gdcore._chunks.streams.LEAST_VALUES_PER_CHUNK", 100)
    return request.param


@pytest.mark.parametrize(
    "errors",
    [{}, {"errors": "HC1"}, {"errors": "HC3"}, {"cluster": "firm"}, {"cluster": ["day", "firm"]}],
)
def test_the_result_is_that_in_memory(lazy, errors):
    summary, expected = (
        regress(X, "y", "w", features=["x", "t"], **errors) for X in (lazy(FRAME), FRAME)
    )
    assert_allclose(summary.covariance, expected.covariance, rtol=1e-9)
    assert str(summary) == str(expected)
    assert summary.residuals is None


def test_text_is_judged_on_all_the_rows(lazy):
    frame = FRAME[["x", "y"]].assign(code=["12"] * 100 + ["a"] * 200)
    assert regress(lazy(frame), "y").terms[-1] == "code=a"
    with pytest.raises(TypeError, match="as in 'a'"):
        regress(lazy(frame.assign(code=["12"] * 200 + ["a"] * 100)), "y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"absorb": "firm"}, "absorb needs the rows in memory"),
        ({"errors": "HAC", "lags": 1}, "HAC errors need the rows in memory"),
        ({"cluster": FRAME.firm}, "must name columns"),
    ],
)
def test_what_needs_memory(lazy, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        regress(lazy(FRAME), "y", features="x", **arguments)


def test_a_reader_gives_only_classical_errors():
    reader = pl.from_pandas(FRAME).to_arrow().to_reader()
    with pytest.raises(TypeError, match="twice"):
        regress(reader, "y", features="x", errors="HC1")
    assert regress(reader, "y", features="x").n_dropped == 6


def test_rows_that_change_between_the_passes():
    noisy = dd.from_pandas(FRAME, npartitions=2).map_partitions(
        lambda part: part.assign(y=np.random.default_rng().random(len(part))), meta=FRAME
    )
    with pytest.raises(ValueError, match="other rows"):
        regress(noisy, "y", features="x", errors="HC1")


@pytest.mark.parametrize("errors", ["classical", "HC1"])
def test_dask_arrays_of_which_only_some_blocks_drop_rows(errors):
    da = pytest.importorskip("dask.array")
    X, y = np.random.default_rng(0).standard_normal((60, 2)), FRAME.y.to_numpy()[:60]
    X[45, 1] = np.nan
    summary = regress(da.from_array(X, (20, 2)), da.from_array(y, 20), errors=errors)
    assert str(summary) == str(regress(X, y, errors=errors))
