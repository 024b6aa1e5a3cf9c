"""Each fit of a group or a window is that of the estimator on those rows alone."""

import _thread
import pickle
import threading
import tracemalloc
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import noisy_plane

from gdcore import (
    CollinearityWarning,
    ConvergenceWarning,
    LinearRegression,
    fit_groups,
    fit_windows,
)

NAN = np.nan
FORMS = [
    {},
    {"fit_intercept": False},
    {"standardize": False},
    {"l2_penalty": 0.3},
    {"l2_penalty": 0.3, "standardize": False, "fit_intercept": False},
    {"l1_penalty": 0.1},
    {"l1_penalty": 0.1, "l2_penalty": 0.1, "standardize": False},
    {"positive": True},
    {"learning_rate": 0.05, "max_iterations": 30, "tolerance": 0},
    {"learning_rate": 0.05, "max_iterations": 30, "l1_penalty": 0.1, "fit_intercept": False},
    {"learning_rate": 0.1, "tolerance": 1e-4},
    {"max_iterations": 2},
]


def awkward(kind, n_rows, n_features, seed):
    rng = np.random.default_rng(seed)
    X, y = noisy_plane(n_rows, n_features, seed, noise=kind != "exact")
    weights = rng.choice([0, 0.1, 1, 7, NAN], n_rows) if kind == "weights" else None
    if kind == "spikes":
        X[rng.integers(n_rows), 0] = y[rng.integers(n_rows)] = 1e9
    if kind == "timestamps":
        X[:, 0] = 1.7e9 + np.cumsum(rng.random(n_rows))
    if kind == "flat":
        X[n_rows // 4 : n_rows // 2, 0], X[n_rows // 3 :, -1], y[-n_rows // 4 :] = 0.1, 0, 0.3
    if kind == "gaps":
        X[rng.random(X.shape) < 0.03], y[rng.random(n_rows) < 0.1] = NAN, NAN
    if kind == "copies":
        X[:, -1] = 2 * X[:, 0]
    return X, y, weights


def check(fits, k, X, y, weights, rows, form, min_rows=1):
    """Compare one fit with the estimator's. Return the rows that it used, and their predictions."""
    weights = np.ones(len(y)) if weights is None else weights
    rows = rows[np.isfinite(X[rows].sum(axis=1) + y[rows]) & (weights[rows] > 0)]
    X, y, weights = X[rows], y[rows], weights[rows]
    assert fits.n_samples[k] == len(rows)
    if len(rows) < min_rows:
        assert np.isnan([*fits.coef[k], fits.intercept[k], fits.r_squared[k]]).all()
        return rows, np.empty(0), 0
    model = LinearRegression(**form).fit(X, y, weights)
    tolerance = 1e-9 * y.std() + 1e-14 * (np.abs(y).max() + np.abs(X).max(0) @ np.abs(model.coef_))
    design = X - X[0] if model.fit_intercept else X
    design = design / np.where(design.any(axis=0), np.abs(design).max(axis=0), 1)
    rank = np.linalg.matrix_rank(design)
    is_free = (
        [np.linalg.matrix_rank(np.delete(design, j, 1)) == rank for j in range(X.shape[1])]
        if X.shape[1] > 1
        else [rank == 0]
    )
    is_penalised = model.l1_penalty or model.l2_penalty
    if model.fit_intercept or X[:, 0].min() < 1e9:  # a timestamp is otherwise all but determined
        assert np.isnan(fits.coef[k]).tolist() == [free and not is_penalised for free in is_free]
    if np.isfinite([*fits.coef[k], fits.intercept[k]]).all():
        assert_allclose(X @ fits.coef[k] + fits.intercept[k], model.predict(X), 0, tolerance)
    if model.fit_intercept and np.ptp(y):
        assert_allclose(fits.r_squared[k], model.score(X, y, weights), 1e-6, 1e-6)
    if is_penalised or model.positive or len(rows) == rank + model.fit_intercept:
        assert np.isnan(fits.std_error[k]).all()
    elif not form.keys() & {"max_iterations", "tolerance"}:
        with suppress(ValueError):
            table = model.summary()
            expected, floor = table.std_error[model.fit_intercept :], tolerance / np.ptp(X, axis=0)
            assert not (np.abs(fits.std_error[k] - expected) > 1e-6 * expected + floor).any()
            assert_array_equal(np.isnan(fits.std_error[k]), np.isnan(expected))
            assert np.isnan(fits.intercept[k]) == (
                model.fit_intercept and np.isnan(table.estimate[0])
            )
            assert not np.ptp(y) or abs(fits.r_squared[k] - table.r_squared) < 1e-6
    return rows, model.predict(X), tolerance


CASES = (
    st.sampled_from(
        ["plain", "spikes", "timestamps", "flat", "gaps", "weights", "copies", "exact"]
    ),
    st.sampled_from([1, 2, 3, 9]),
    st.sampled_from(FORMS[:1] * 5 + FORMS),
    st.integers(0, 999),
)


@given(*CASES)
def test_groups_against_a_loop(kind, n_features, form, seed):
    pytest.importorskip("scipy")
    X, y, weights = awkward(kind, 150, n_features, seed)
    by = np.random.default_rng(seed).permutation((np.arange(150) ** 0.6).astype(int))
    by = np.sort(by) if seed % 2 else by
    with warnings.catch_warnings(action="ignore"):
        fits = fit_groups(X, y, by, weights, estimator=LinearRegression(**form))
        predictions = fits.predict(X, by)
        for k, key in enumerate(fits.keys):
            rows, expected, tolerance = check(
                fits, k, X, y, weights, np.flatnonzero(by == key), form
            )
            assert_allclose(predictions[rows], expected, 0, tolerance, equal_nan=False)


@given(*CASES, st.sampled_from([1, 3, 12, 40]), st.booleans())
def test_windows_against_a_loop(kind, n_features, form, seed, window, is_grouped):
    pytest.importorskip("scipy")
    X, y, weights = awkward(kind, 40, n_features, seed)
    by, min_rows = np.random.default_rng(seed).integers(0, 1 + is_grouped, 40), min(window, 2)
    with warnings.catch_warnings(action="ignore"):
        fits = fit_windows(
            X, y, window, weights, by=by if is_grouped else None, min_rows=min_rows,
            estimator=LinearRegression(**form),
        )  # fmt: skip
        for k in range(40):
            rows = np.flatnonzero(by[: k + 1] == by[k])[-window:]
            check(fits, k, X, y, weights, rows, form, min_rows)


@pytest.mark.parametrize("n_features", [1, 7, 8, 33])
@pytest.mark.parametrize("window", [255, 256, 257, 700])
def test_long_windows_on_any_threads(kernel, monkeypatch, n_features, window):
    pytest.importorskip("scipy")
    monkeypatch.setattr("gdcore._base.tuning.ROWS_PER_SMALL_FIT", 1000)
    X, y = noisy_plane(1500, n_features)
    fits, alone = (
        fit_windows(X, y, window, estimator=LinearRegression(n_threads=n)) for n in (2, 1)
    )
    assert_array_equal([fits.coef, fits.std_error], [alone.coef, alone.std_error])
    for k in range(window - 2, 1500, 97):
        check(fits, k, X, y, None, np.arange(k + 1)[-window:], {}, window)


def test_threads_change_no_bit_of_the_groups():
    (X, y), by = noisy_plane(60_000, 3), np.arange(60_000) % 1001
    y[by == 3] = NAN  # a group that takes no place in a stack
    fits = [fit_groups(X, y, by, estimator=LinearRegression(n_threads=n)).coef for n in (1, 2, 5)]
    assert_array_equal(fits[:2], fits[1:])


def test_a_row_without_its_key_is_not_given_the_keys_name():
    fits = fit_groups({"x": [1, 2, 1, 2], "y": [1, 3, 4, 3], "g": [*"ggbb"]}, "y", "g")
    with pytest.raises(ValueError, match="'g', which X lacks"):
        fits.predict({"x": 5.0})


def test_flat_groups_have_no_slope():
    x, by = np.c_[[1, 2, 4, 0.1, 0.1, 0.1, 5]], [*"aaabbbc"]
    fits = fit_groups(x, [2, 3, 8, 1, 2, 4, 7], by)
    assert_allclose(fits.coef.ravel(), [2.071429, NAN, NAN], 1e-6)
    assert_allclose(fits.predict([[0.1], [0.2], [5], [5.5]], [*"bbcc"]), [7 / 3, NAN, 7, NAN])


def test_windows_forget_a_spike_and_invent_no_slope():
    y = [2, 1, 5, 9, 4, 3, 8, 15]
    spiked = fit_windows(np.c_[[1, 1e9, 4, 7, 3, 5, 6, 9]], y, 3)
    assert_allclose(spiked.coef[4:7, 0], [1.269231, 1.25, 1.071429], 1e-6)
    flat = fit_windows(np.c_[[0.3, 1.7, 0.9, 0.1, 0.1, 0.1, 0.1, 2]], y, 3)
    assert_allclose(flat.coef[5:, 0], [NAN, NAN, 5])
    assert flat.n_samples.tolist() == [1, 2, *[3] * 6]


def test_nanoseconds_keep_their_differences():
    ticks = np.c_[[0, 1, 3, 10**17, 10**17 + 1, 10**17 + 3]] + 1_600_000_000 * 10**9 + 1
    fits = fit_groups(ticks, [0, 2, 6, 0, 3, 9], [0, 0, 0, 1, 1, 1])
    assert_allclose(fits.coef.ravel(), [2, 3])
    assert_allclose(fits.predict(ticks + 1, [0, 0, 0, 1, 1, 1]), [2, 4, 8, 3, 6, 12])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units_go_to_the_ordinary_fit(scale):
    X, y = noisy_plane(30, 2)
    assert_allclose(fit_windows(X * scale, y, 9).coef * scale, fit_windows(X, y, 9).coef)


@pytest.mark.parametrize("kind", ["copies", "exact", "flat"])
def test_common_degeneracy_stays_in_the_compiled_loop(monkeypatch, kind):
    monkeypatch.setattr("gdcore._inference.small_fits._fit_one", None)
    X, y, _ = awkward(kind, 2000, 3, 0)
    assert np.isfinite(fit_windows(X, y, 50).coef[49:, 1]).all()
    assert np.isfinite(fit_groups(X, y, np.arange(2000) // 25).coef[:, 1]).all()


def test_one_bad_group_spoils_no_other():
    X, y = noisy_plane(40, 2)
    by, expected = np.arange(40) // 10, LinearRegression().fit(X[:10], y[:10]).coef_
    X[10:20, 1], X[30:, 1] = X[10:20, 0] * (1 + 1e-9 * y[10:20]), X[30:, 0] * (1 + 1e-9 * y[30:])
    with pytest.warns(CollinearityWarning, match="2 of 4 fits .*: by=1, by=3") as caught:
        fit_groups(X, y, by)
    assert len(caught) == 1
    y[25] = 1e300
    with pytest.warns(ConvergenceWarning, match="3 of 4 .*: by=2, .*y is too large"):
        fits = fit_groups(X, y, by)
    assert_allclose(fits.coef[[0, 2]], [expected, [NAN, NAN]])


def test_a_rate_that_diverges():
    with pytest.warns(ConvergenceWarning, match="overflowed"):
        fits = fit_windows(*noisy_plane(6, 1), 3, estimator=LinearRegression(9.0))
    assert np.isnan(fits.coef).all()


def containers():
    pd, pl, pa = map(pytest.importorskip, ["pandas", "polars", "pyarrow"])
    return dict, pd.DataFrame, pl.DataFrame, pa.table, lambda d: pd.DataFrame(d).convert_dtypes()


ROWS = {
    "shop": ["b", "a", "b", "a", None, "b", "a", "a", "b"],
    "year": [10, 9, 10, 9, 9, 9, 9, 9, 9],
    "x": [1, 1, 2, 3, 4, 1, None, 2, 5],
    "y": [1.0, 2, 4, 6, 9, 7, 5, None, 3],
}


@pytest.mark.parametrize("kind", range(5))
def test_frames(kind):
    contain = containers()[kind]
    fits = fit_groups(contain(ROWS), "y", ["shop", "year"])
    assert fits.keys.tolist() == [("a", 9), ("b", 9), ("b", 10)]
    assert (fits.feature_names, fits.n_samples.tolist()) == (("x",), [2, 2, 2])
    for other in containers():
        assert_allclose(fits.predict(other(ROWS)), [1, 2, 4, 6, NAN, 7, NAN, 4, 3])
        assert len(other(fits.to_dict())["coef_x"]) == 3
    assert pickle.loads(pickle.dumps(fits)).predict({"x": 7, "year": 9.0, "shop": "a"}) == 14
    with pytest.warns(UserWarning, match="No group .*'shop=c year=9'"):
        assert np.isnan(fits.predict({"x": [1], "year": [9], "shop": ["c"]})).all()
    windows = fit_windows(contain(ROWS), "y", 3, by=["shop", "year"], min_rows=2)
    assert_allclose(windows.coef.ravel(), [NAN, NAN, 3, 2, NAN, NAN, 2, NAN, -1])
    assert windows.n_samples.tolist() == [1, 1, 2, 2, 0, 1, 2, 1, 2]
    assert windows.to_dict()["shop"] == ROWS["shop"]


def test_fits_are_frozen_and_print_briefly():
    fits = fit_windows(*noisy_plane(500, 8), 20)
    assert (len(fits), fits.keys, fits.feature_names) == (500, None, None)
    assert len(str(fits).splitlines()) < 15
    assert "2 more features" in fits._repr_html_()
    with pytest.raises(ValueError, match="read-only"):
        fits.coef[0] = 0
    with pytest.raises(TypeError, match="Only fits by group"):
        fits.predict([[0] * 8])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1], [NAN], [np.inf]]}, "X has infinity at row 2, column 0"),
        ({"y": [1, -np.inf, 3]}, "y has infinity at row 1"),
        ({"y": np.ones((3, 2))}, "one column"),
        ({"sample_weight": [1, -1, NAN]}, "not negative"),
        ({"X": {"t": ["a", "b", "c"]}}, "text"),
        ({"X": np.ones((3, 257))}, "at most 256 features"),
        ({"by": [1, "a", 1]}, "one type"),
        ({"estimator": LinearRegression(0.1, 1, batch_size=1)}, "batch_size"),
        ({"estimator": "ridge"}, "must be a gdcore.LinearRegression"),
    ],
)
def test_refusals(arguments, message):
    arguments = {"X": [[1], [2], [4]], "y": [1, 2, 3], "by": [0, 0, 0]} | arguments
    for call in fit_groups, lambda **rest: fit_windows(window=2, **rest):
        with pytest.raises((ValueError, TypeError), match=message):
            call(**arguments)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c(n_threads):
    X, y = noisy_plane(200_000, 3)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fit_windows(X, y, 50, estimator=LinearRegression(1e-6, 500_000, 0, n_threads=n_threads))


def test_memory_stays_under_the_datas_size():
    (X, y), by = noisy_plane(100_000, 20), np.arange(100_000) // 30
    for call in lambda: fit_groups(X, y, by), lambda: fit_windows(X, y, 40_000):
        tracemalloc.start()
        fits, (kept, peak) = call(), tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(fits)
        assert peak - kept < X.nbytes


def test_progress(capsys):
    fit_windows(*noisy_plane(20, 1), 5, estimator=LinearRegression(progress=True))
    assert "20/20" in capsys.readouterr().err


@pytest.mark.parametrize("kind", range(5))
@pytest.mark.parametrize("rows", [slice(0), slice(4, 5)])
def test_no_rows_have_no_fits(kind, rows):
    """A shuffle may leave a Dask partition empty."""
    table = containers()[kind]({name: ROWS[name][rows] for name in ("shop", "x", "y")})
    fits, windows = fit_groups(table, "y", "shop"), fit_windows(table, "y", 2, by="shop")
    assert (fits.coef.shape, windows.n_samples.tolist()) == ((0, 1), [0] * len(ROWS["x"][rows]))
    assert str(fits).endswith("0 groups")
    assert np.isnan(fits.predict(table)).all()


def test_a_lasso_that_stops_early_on_few_rows():
    X, y, model = [[1, 2], [2, 1], [4, 5]], [1, 3, 4], LinearRegression(None, 1, l1_penalty=0.01)
    assert_allclose(fit_groups(X, y, [0] * 3, estimator=model).coef[0], model.fit(X, y).coef_)


def test_a_groups_own_rows_are_always_predicted():
    X = [[1700000292, 7, 1, 4], [1700000997, 1, 8, 5], [1700002756, 6, 3, 7]]
    fits = fit_groups(X, [1, 2, 4], [0] * 3, estimator=LinearRegression(fit_intercept=False))
    assert_allclose(fits.predict(X, [0] * 3), [1, 2, 4])


def test_decaying_weights_and_a_lasso_on_indicators_stay_in_the_loop(monkeypatch):
    monkeypatch.setattr("gdcore._inference.small_fits._fit_one", None)
    X, y = noisy_plane(300, 2)
    assert np.isfinite(fit_windows(X, y, 300, 1.2 ** np.arange(300), min_rows=9).coef[8:]).all()
    X, lasso = np.c_[X, np.tile(np.eye(3), (100, 1))], LinearRegression(l1_penalty=0.05)
    fits, expected = fit_windows(X, y, 50, estimator=lasso), lasso.fit(X[-50:], y[-50:]).predict(X)
    assert_allclose(X @ fits.coef[-1] + fits.intercept[-1], expected, 0, 1e-9)


def test_keys_keep_their_zone_and_match_in_any_form():
    _, pandas, polars, *_ = containers()
    days = np.array([0, 0, 1, 1], "M8[D]").astype("M8[s]")
    frame = pandas({"day": days, "x": [1, 2, 1, 2], "y": [1, 2, 5, 7]})
    assert len(polars(fit_groups(frame, "y", "day").to_dict())) == 2
    frame["day"] = frame.day.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT+5")
    fits = fit_groups(frame, "y", "day")
    assert fits.predict(frame.iloc[2]) == pytest.approx(5)
    assert_allclose(fits.predict(frame, list(frame.day.dt.tz_convert("UTC"))), frame.y)
    assert len(frame.merge(pandas(fits.to_dict()), on="day")) == 4
    pairs = fit_groups(frame[["x"]], frame.y, {"a": [2**63 + 1] * 2 + [5] * 2, "b": [0] * 4})
    assert pairs.keys.tolist() == [(5, 0), (2**63 + 1, 0)]
    assert_allclose(pairs.predict([[2], [2]], pairs.keys), [7, 2])
