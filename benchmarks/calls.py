"""Every other interface, each beside what a user would write without gdcore."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pandas as pd
import polars as pl

from benchmarks import peers
from benchmarks.timing import best_time, duration, heading, limit, require_agreement, row, times
from gdcore import LinearRegression, train_mini_batch


def run() -> None:
    heading("Call", "gdcore", "Peer", "Ratio", "Share of limit")
    _other_fits()
    _mini_batches()
    _predictions()
    _command()


def _compare(
    label: str,
    ours: Callable[[], Any],
    peer: str,
    theirs: Callable[[], Any],
    n_bytes: int = 0,
) -> tuple[Any, Any]:
    """Print a row and return both answers. `n_bytes` must be moved, if they do not fit in cache."""
    (our_time, our_answer), (their_time, their_answer) = best_time(ours), best_time(theirs)
    row(
        label, duration(our_time), f"{peer}, {duration(their_time)}", times(their_time / our_time),
        f"{limit(n_bytes) / our_time:.0%}" if n_bytes else "",
    )  # fmt: skip
    return our_answer, their_answer


def _other_fits() -> None:
    X, y = peers.problem(2_000, 5_000)
    fit = partial(LinearRegression(peers.LEARNING_RATE, 100, 0).fit, X, y)
    model, answer = _compare(
        "`fit`, 2,000 x 5,000, 100 iterations", fit, "textbook loop",
        partial(peers.textbook, X, y, 100), 100 * X.nbytes,
    )  # fmt: skip
    require_agreement(peers.line(model), answer, 1e-10, "the textbook loop")

    X, y = peers.problem(5_000, 12)
    rows = X.tolist()
    fit = partial(LinearRegression(peers.LEARNING_RATE, 1000, 0).fit, rows, y.tolist())
    model, array = _compare(
        "`fit`, lists, 5,000 x 12", fit, "`np.array(rows)`", partial(np.array, rows)
    )
    require_agreement(peers.line(model), peers.textbook(array, y), 1e-10, "the textbook loop")


@numba.njit(fastmath=True)
def _numba_loop(xs: Any, ys: Any, batch_size: int, learning_rate: float, epochs: int) -> Any:
    w = b = 0.0
    for _ in range(epochs):
        for start in range(0, len(xs), batch_size):
            stop = min(start + batch_size, len(xs))
            dw = db = 0.0
            for i in range(start, stop):
                error = w * xs[i] + b - ys[i]
                dw += error * xs[i]
                db += error
            w -= learning_rate * 2 / (stop - start) * dw
            b -= learning_rate * 2 / (stop - start) * db
    return w, b


def _mini_batches() -> None:
    rng = np.random.default_rng(0)
    for n_samples, batch_size, epochs in [
        (1_000, 1, 1_000),
        (1_000, 32, 1_000),
        (1_000, 1_000, 1_000),
        (10_000_000, 256, 20),
        (10_000_000, 256, 1),
    ]:
        xs = rng.standard_normal(n_samples)
        arguments = xs, 2 * xs + 1 + rng.standard_normal(n_samples), batch_size, 0.01, epochs
        _numba_loop(*arguments[:-1], 0)  # compile
        answers = _compare(
            f"`train_mini_batch`, {n_samples:,} points, batch {batch_size:,}, "
            f"{epochs:,} epoch{'s' * (epochs > 1)}",
            partial(train_mini_batch, *arguments), "Numba", partial(_numba_loop, *arguments),
            2 * xs.nbytes * (n_samples > 1_000),
        )  # fmt: skip
        require_agreement(*answers, 1e-10, "Numba")


def _predictions() -> None:
    def compare(label: str, X: Any, model: LinearRegression, n_bytes: int) -> None:
        w, b = model.coef_, model.intercept_
        rows = np.asfortranarray(X) if hasattr(X, "columns") else X
        answers = _compare(
            f"`predict`, {label}", lambda: model.predict(X), "`X @ w + b`", lambda: rows @ w + b,
            n_bytes,
        )  # fmt: skip
        require_agreement(*answers, 1e-12, "NumPy")

    for n_samples, n_features in (10_000_000, 4), (1_000_000, 50):
        X, y = peers.problem(n_samples, n_features)
        model = LinearRegression().fit(X, y)
        compare(f"{n_samples:,} x {n_features}", X, model, X.nbytes + y.nbytes)
    compare("the same from pandas", pd.DataFrame(X), model, X.nbytes + y.nbytes)
    compare("the same from Polars", pl.DataFrame(X, orient="row"), model, X.nbytes + y.nbytes)
    compare("one row of 50, an array", X[0], model, 0)
    compare("one row of 50, a list", X[0].tolist(), model, 0)


def _command() -> None:
    X, y = peers.problem(100_000, 20)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.txt")
        with path.open("w") as file:
            print(*X.shape, peers.LEARNING_RATE, 1000, 0, file=file)
            for section in X, y[None], [10], X[:10]:
                np.savetxt(file, section, fmt="%.8g")
        python = partial(subprocess.check_output, text=True)
        load = f"import numpy; numpy.loadtxt({str(path)!r}, skiprows=1, max_rows={len(X)})"
        printed, _ = _compare(
            "the command, 100,000 x 20", partial(python, [sys.executable, "-m", "gdcore", path]),
            "`numpy.loadtxt`", partial(python, [sys.executable, "-c", load]),
        )  # fmt: skip
    answer = peers.moments_descent(X, y)
    expected = X[:10] @ answer[:-1] + answer[-1]
    require_agreement(np.array(printed.split(), dtype=float), expected, 1e-4, "NumPy")
