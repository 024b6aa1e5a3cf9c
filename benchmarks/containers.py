"""The analyst's calls through every container, from tiny to huge, for finding cliffs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import polars_ols  # noqa: F401 (it adds `least_squares` to expressions)
import statsmodels.api as sm

from benchmarks import peers
from benchmarks.timing import best_time, duration, heading, require_agreement, row, times
from gdcore import LinearRegression, fit_groups, fit_windows, regress

SIZES = 400, 40_000, 2_000_000, 20_000_000
FEATURES, GROUP_ROWS, WINDOW = [f"x{j}" for j in range(5)], 200, 100
MOST_ROWS_OF_OBJECTS = 2_000_000


def _with_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.format("store {}", pl.col("key") + 10**6).alias("key"))


IN_MEMORY: dict[str, Callable[[pl.DataFrame], Any]] = {
    "dict of arrays": lambda frame: {column.name: column.to_numpy() for column in frame},
    "Polars": lambda frame: frame,
    "Polars, in chunks": lambda frame: pl.concat(frame.iter_slices(len(frame) // 8), rechunk=False),
    "Polars, text keys": _with_text,
    "Arrow": pl.DataFrame.to_arrow,
    "Arrow, text keys": lambda frame: _with_text(frame).to_arrow(),
    "pandas": pl.DataFrame.to_pandas,
    "pandas, nullable": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas, Arrow dtypes": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "pandas, category keys": lambda frame: frame.to_pandas().astype({"key": "category"}),
    "pandas, text keys": lambda frame: _with_text(frame).to_pandas(),
    "pandas, object keys": lambda frame: _with_text(frame).to_pandas().astype({"key": object}),
}
LAZY: dict[str, Callable[[pl.DataFrame], Any]] = {
    "lazy Polars": pl.DataFrame.lazy,
    "lazy Polars, text keys": lambda frame: _with_text(frame).lazy(),
    "DuckDB": lambda frame: duckdb.from_arrow(frame.to_arrow()),
    "Dask": lambda frame: dd.from_pandas(frame.to_pandas(), chunksize=500_000).persist(),
}


def run() -> None:
    polars_ds.config.LIN_REG_EXPR_F64 = True
    duckdb.sql("SET enable_progress_bar = false")
    for n_rows in SIZES:
        X, y = peers.correlated(n_rows, len(FEATURES), 0.3)
        key = np.random.default_rng(0).permutation(n_rows) // GROUP_ROWS
        frame = pl.DataFrame(X, FEATURES, orient="row").with_columns(y=y, key=key)
        heading(f"{n_rows:,} x {len(FEATURES)}, beside the peer", *CALLS)
        timed = [best_time(partial(peer, frame), budget=0.2) for _, peer in CALLS.values()]
        row("the peer's time", *(duration(each.seconds) for each in timed))
        for name, contain in (IN_MEMORY | LAZY).items():
            if "object" in name and n_rows > MOST_ROWS_OF_OBJECTS:
                continue
            table, cells = contain(frame), []
            for (call, (ours, _)), peer in zip(CALLS.items(), timed, strict=True):
                if name in LAZY and call not in CALLS_ON_LAZY:
                    cells.append("")
                    continue
                seconds, answer = best_time(partial(ours, table), budget=0.05)
                require_agreement(answer, peer.result, 1e-6, f"the peer for {call}")
                cells.append(times(peer.seconds / seconds))
            row(name, *cells)


def _unkeyed(table: Any) -> Any:
    if isinstance(table, dict):
        return {name: table[name] for name in (*FEATURES, "y")}
    is_indexed = isinstance(table, pd.DataFrame | dd.DataFrame)
    if isinstance(table, duckdb.DuckDBPyRelation):
        return table.select(*FEATURES, "y")
    return table[[*FEATURES, "y"]] if is_indexed else table.select([*FEATURES, "y"])


def _errors(table: Any, **options: Any) -> Any:
    return regress(table, "y", features=FEATURES, **options).std_error[-len(FEATURES) :]


def _statsmodels(frame: pl.DataFrame, kind: str) -> Any:
    options = {"groups": frame["key"].to_numpy()} if kind == "cluster" else None
    X = frame.select(pl.lit(1.0), *FEATURES).to_numpy()
    return sm.OLS(frame["y"].to_numpy(), X, hasconst=True).fit("qr", kind, options).bse[1:]


def _plane(frame: pl.DataFrame) -> Any:
    return frame.select(_LINE).item().to_numpy()[:-1]


def _within(frame: pl.DataFrame) -> Any:
    return _plane(frame.select(pl.exclude("key") - pl.exclude("key").mean().over("key")))


def _groups(frame: pl.DataFrame) -> Any:
    return frame.group_by("key").agg(_LINE).sort("key").to_series(1).list.first().to_numpy()


def _windows(frame: pl.DataFrame) -> Any:
    rolling = pl.col("y").least_squares.rolling_ols(
        *FEATURES, window_size=WINDOW, add_intercept=True, mode="coefficients"
    )
    return frame.select(rolling).to_series().struct[0][WINDOW:].to_numpy()


_LINE = polars_ds.lin_reg(*FEATURES, target="y", add_bias=True)
# gdcore's call on any table, and its peer's on a Polars frame with integer keys.
CALLS: dict[str, tuple[Callable[[Any], Any], Callable[[pl.DataFrame], Any]]] = {
    "`fit`, polars-ds": (lambda table: LinearRegression().fit(_unkeyed(table), "y").coef_, _plane),
    "HC1, statsmodels": (partial(_errors, errors="HC1"), partial(_statsmodels, kind="HC1")),
    "clustered, statsmodels": (
        partial(_errors, cluster="key"),
        partial(_statsmodels, kind="cluster"),
    ),
    "absorbed, polars-ds": (lambda table: regress(table, "y", absorb="key").estimate, _within),
    "groups, polars-ds": (lambda table: fit_groups(table, "y", "key").coef[:, 0], _groups),
    "windows, polars-ols": (
        lambda table: fit_windows(_unkeyed(table), "y", WINDOW).coef[WINDOW:, 0],
        _windows,
    ),
}
CALLS_ON_LAZY = list(CALLS)[:3]
