"""What ten times the rows, entries, levels, targets, folds or chunks costs, for finding cliffs."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse
from sklearn.model_selection import KFold

from benchmarks import peers
from benchmarks.timing import best_time, duration, heading, row, times
from gdcore import LinearRegression, Moments, PenaltySearchCV

Call = Callable[[], Any]


def run() -> None:
    heading("Ten times the", "From", "Time", "Then", "Memory", "Then")
    for label, (size, make) in CASES.items():
        (seconds, memory), (more_seconds, more_memory) = (_cost(make(n)) for n in (size, 10 * size))
        row(
            label, f"{size:,}", duration(seconds), times(more_seconds / seconds),
            f"{memory / 1e6:.1f} MB", times(more_memory / memory),
        )  # fmt: skip


def _cost(call: Call) -> tuple[float, int]:
    seconds = best_time(call, budget=0.2).seconds
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak


def _dense(n_samples: int = 100_000, n_features: int = 20, n_targets: int = 1) -> tuple[Any, Any]:
    X, y = peers.correlated(n_samples, n_features, 0.3)
    noise = np.random.default_rng(1).standard_normal((n_samples, n_targets))
    return X, y if n_targets == 1 else y[:, None] + noise


def _coded(
    n_samples: int = 300_000, n_levels: int = 100, contain: Any = pd.DataFrame
) -> tuple[Any, Any]:
    X, y = _dense(n_samples, 5)
    codes = np.random.default_rng(1).integers(0, n_levels, n_samples)
    level = pd.Categorical.from_codes(codes, [f"level {k}" for k in range(n_levels)])
    return contain(pd.DataFrame(X, columns=list("abcde")).assign(level=level)), y + np.sin(codes)


def _mixed(n_features: int) -> tuple[Any, Any]:
    X, y = _dense(200, n_features)
    return pd.DataFrame(X).assign(count=np.arange(200)), y


def _scattered(n_samples: int = 50_000, n_features: int = 500, per_row: int = 5) -> tuple[Any, Any]:
    X = sparse.random_array(
        (n_samples, n_features), density=per_row / n_features, format="csr", rng=0
    )
    return X, X @ np.sin(np.arange(n_features)) + np.cos(np.arange(n_samples))


def _fit(data: tuple[Any, Any], **settings: Any) -> Call:
    return partial(LinearRegression(**settings).fit, *data)


def _after_fit(method: str, data: tuple[Any, Any], rows: Any = slice(None)) -> Call:
    return partial(getattr(LinearRegression().fit(*data), method), data[0][rows])


def _search(data: tuple[Any, Any], name: str = "l1_penalty", cv: Any = 5) -> Call:
    return partial(PenaltySearchCV(**{name: "auto"}, cv=cv).fit, *data)


def _chunks(n_chunks: int, data: tuple[Any, Any], one_by_one: bool = False) -> Call:
    size = len(data[1]) // 1000
    chunks = [[part[k * size : (k + 1) * size] for part in data] for k in range(n_chunks)]

    def train() -> Any:
        model = LinearRegression()
        if one_by_one:
            return [model.partial_fit(*chunk) for chunk in chunks]
        return model.fit_moments(sum(Moments.from_rows(*chunk) for chunk in chunks))

    return train


def _lazy(n_blocks: int) -> tuple[Any, Any]:
    return tuple(da.from_array(part, (2000, -1)[: part.ndim]) for part in _dense(2000 * n_blocks))


BATCHES = {"learning_rate": 1e-4, "max_iterations": 2, "batch_size": 32, "shuffle": True}
SHUFFLED = KFold(5, shuffle=True, random_state=0)
CASES: dict[str, tuple[int, Callable[[int], Call]]] = {
    "rows: lasso": (100_000, lambda n: _fit(_dense(n), l1_penalty=0.01)),
    "rows: categories in pandas": (100_000, lambda n: _fit(_coded(n))),
    "rows: categories in Polars": (100_000, lambda n: _fit(_coded(n, contain=pl.from_pandas))),
    "rows: categories in Arrow": (100_000, lambda n: _fit(_coded(n, contain=pa.table))),
    "rows: a search": (100_000, lambda n: _search(_dense(n))),
    "rows: a search, shuffled folds": (100_000, lambda n: _search(_dense(n), cv=SHUFFLED)),
    "rows: a search with categories": (100_000, lambda n: _search(_coded(n))),
    "rows: mini-batches from a frame": (
        50_000,
        lambda n: _fit((pd.DataFrame(_dense(n)[0]), _dense(n)[1]), **BATCHES),
    ),
    "rows: mini-batches with categories": (20_000, lambda n: _fit(_coded(n), **BATCHES)),
    "rows: intervals": (100_000, lambda n: _after_fit("predict_interval", _dense(n))),
    "rows: intervals with categories": (
        20_000,
        lambda n: _after_fit("predict_interval", _coded(n)),
    ),
    "features: wide lasso": (5_000, lambda n: _fit(_dense(300, n), l1_penalty=0.2)),
    "features: wide, in a frame of mixed types": (2_000, lambda n: _fit(_mixed(n), l2_penalty=1)),
    "features: a wide search, L1": (2_000, lambda n: _search(_dense(200, n))),
    "features: a wide search, L2": (2_000, lambda n: _search(_dense(200, n), "l2_penalty")),
    "features: sparse": (20_000, lambda n: _fit(_scattered(n_features=n), l2_penalty=0.1)),
    "entries a row": (5, lambda n: _fit(_scattered(per_row=n))),
    "levels: from 100": (100, lambda n: _fit(_coded(n_levels=n))),
    "levels: from 3,000": (3_000, lambda n: _fit(_coded(n_levels=n))),
    "levels: one row's prediction": (
        3_000,
        lambda n: _after_fit("predict", _coded(n_levels=n), slice(1)),
    ),
    "targets": (100, lambda n: _fit(_dense(10_000, n_targets=n))),
    "targets: their predictions": (
        100,
        lambda n: _after_fit("predict", _dense(10_000, n_targets=n)),
    ),
    "targets: sparse predictions": (
        10,
        lambda n: _after_fit("predict", (_scattered()[0], _dense(50_000, n_targets=n)[1])),
    ),
    "targets: wide": (3, lambda n: _fit(_dense(300, 5_000, n), l2_penalty=0.1)),
    "folds": (10, lambda n: _search(_dense(), cv=n)),
    "chunks: `Moments`": (100, lambda n: _chunks(n, _dense())),
    "chunks: with categories": (100, lambda n: _chunks(n, _coded())),
    "chunks: `partial_fit`": (100, lambda n: _chunks(n, _dense(), one_by_one=True)),
    "chunks: Dask": (50, lambda n: _fit(_lazy(n))),
    "chunks: a search on Dask": (50, lambda n: _search(_lazy(n))),
}
