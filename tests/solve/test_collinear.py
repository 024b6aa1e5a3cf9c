"""Only a dtype's rounding is rounding. Any other difference is followed, and named if thin."""

import warnings

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gdcore import CollinearityWarning, ConvergenceWarning, LinearRegression, Moments

FOLLOWED, LEFT_OUT = "followed that difference.*l2_penalty", "left their difference out.*doubles"


def in_chunks(X, y, n_chunks=2, **settings):
    parts = (Moments.from_rows(X[i::n_chunks], y[i::n_chunks]) for i in range(n_chunks))
    return LinearRegression(**settings).fit_moments(sum(parts))


def whole(X, y, **settings):
    return LinearRegression(**settings).fit(X, y)


def collinear_weights(X, y, spread=1e-3):
    """The smallest optimum, with directions of less spread taken as none."""
    Z = (X - X.mean(axis=0, dtype=float)) / X.std(axis=0, dtype=float)
    return np.linalg.lstsq(Z, y - y.mean(), rcond=spread * len(y) ** 0.5 / np.linalg.norm(Z, 2))[0]


@pytest.mark.parametrize("route", [whole, in_chunks, lambda *a, **s: in_chunks(*a, 4, **s)])
@pytest.mark.parametrize("settings", [{}, {"learning_rate": 0.1}, {"l2_penalty": 1e-12}])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f4"])
def test_a_column_that_is_constant_up_to_rounding(route, settings, dtype):
    X = np.array([[1, 0.3], [2, 0.3], [3, 0.3], [4, 0.3]], dtype)
    X[1, 1] = np.nextafter(X[1, 1], X[3, 0])
    model = route(X, np.array([1, 2.5, 3, 4]), **settings)
    assert (model.predict([2, 0.31]), model.std_[1]) == (pytest.approx(2.15), 0)


def test_a_constant_column_may_vary_in_a_later_chunk():
    model = LinearRegression().fit([[0.3], [0.1 + 0.2]], [3, 3]).partial_fit([[1.3]], [5])
    assert model.coef_ == pytest.approx([2])


@pytest.mark.parametrize("route", [whole, in_chunks])
@pytest.mark.parametrize(("dtype", "usual", "rare"), [("f4", 1000, 1000.01), ("f2", 1, 0)])
def test_a_real_change_in_a_few_rows_is_not_rounding(route, dtype, usual, rare):
    X = np.full((1_000_000, 1), usual, dtype)
    X[:3] = rare
    y = X[:, 0] != usual
    assert route(X, y).score(X, y) == pytest.approx(1)


A = np.float32([1.1, 2.3, 0.7, 3.9, 2.2, 1.6, 3.1, 0.4])
B = np.float32([0.3, 1.7, 2.9, 0.8, 2.1, 1.3, 0.2, 3.3])
Y = np.array([1.9, 5.5, 6.6, 5.3, 6.6, 4.0, 3.7, 6.9])


@pytest.mark.parametrize("route", [whole, in_chunks])
def test_a_float32_total_is_collinear(kernel, route):
    with pytest.warns(CollinearityWarning, match=f"Columns 0, 1, 2 .*{LEFT_OUT}"):
        model = route(np.column_stack([A, B, A + B]), Y)
    assert_allclose(model.coef_, [-0.0936, 0.9003, 1.0225], atol=5e-5)
    assert model.converged_


def test_the_same_numbers_as_doubles_have_their_exact_optimum(kernel):
    X = np.column_stack([A, B, A + B]).astype(float)
    with pytest.warns(CollinearityWarning, match=f"Columns 0, 1, 2 .*{FOLLOWED}"):
        model = whole(X, Y)
    assert_allclose(model.coef_, textbook.optimum(X, Y)[:-1], rtol=1e-7)
    assert model.converged_


@given(
    st.sampled_from([30, 400, 5000]), st.integers(2, 12), st.integers(1, 40), st.integers(0, 999),
    st.sampled_from([0, 300]), st.sampled_from([whole, in_chunks]),
)  # fmt: skip
def test_float32_combinations_are_collinear(n_samples, n_free, n_derived, seed, offset, route):
    rng = np.random.default_rng(seed)
    free = rng.standard_normal((n_samples, n_free))
    X = np.column_stack([free, free @ rng.uniform(0.3, 1, (n_free, n_derived))])
    X, y = (X + offset).astype("f4"), free.sum(axis=1) + rng.standard_normal(n_samples)
    with pytest.warns(CollinearityWarning, match=LEFT_OUT):
        model = route(X, y)
    allowed = max(offset * 2.0**-23, 1e-6)  # the data's own rounding
    assert_allclose(model.weights_, collinear_weights(X, y), atol=allowed)


@pytest.mark.parametrize("route", [whole, in_chunks])
@pytest.mark.parametrize("seed", range(20))
def test_collinearity_up_to_the_rounding_of_doubles_is_quiet(route, seed):
    rng = np.random.default_rng(seed)
    seconds, others = 1.7e9 + rng.uniform(0, 86_400, 500), rng.standard_normal((500, 18))
    dummies = np.eye(4)[rng.integers(4, size=500)]
    X = np.column_stack([others, (dummies - dummies.mean(axis=0)) / dummies.std(axis=0)])
    y = X @ rng.standard_normal(22) + rng.standard_normal(500)
    for columns in X, np.column_stack([X, seconds, seconds / 3600]), dummies.astype("f4"):
        model, expected = route(columns, y), collinear_weights(columns, y)
        assert_allclose(model.weights_, expected, atol=1e-5)  # they drift along the null space
        Z = (columns - model.mean_) / model.std_
        assert_allclose(model.predict(columns), Z @ expected + y.mean(), atol=1e-9)


@pytest.mark.parametrize("route", [whole, in_chunks])
@pytest.mark.parametrize("total_of", ["singles", "doubles"])
def test_a_float32_total_beside_doubles_and_integers(route, total_of):
    rng = np.random.default_rng(0)
    parts = rng.standard_normal((2, 300)).astype("f4" if total_of == "singles" else "f8")
    columns = [*parts, sum(parts).astype("f4"), rng.random(300), rng.integers(9, size=300)]
    y = sum(columns) + rng.standard_normal(300)
    frame = dict(zip("abcde", columns, strict=True))
    data = (frame, y) if route is whole else (Moments.from_rows(frame, y),)
    with pytest.warns(CollinearityWarning, match=f"Columns 'a', 'b', 'c' .*{LEFT_OUT}"):
        model = (LinearRegression().fit if route is whole else LinearRegression().fit_moments)(
            *data
        )
    assert_allclose(model.weights_, collinear_weights(np.column_stack(columns), y), atol=1e-6)


@pytest.mark.parametrize("size", [1e7, 1e8, 1e9, 1e10])
@pytest.mark.parametrize("total_of", ["singles", "doubles"])
def test_a_real_gap_beside_a_float32_total(size, total_of):
    rng = np.random.default_rng(0)
    start, gap = rng.uniform(0, size, 300), rng.standard_normal(300)
    a, b = rng.standard_normal((2, 300)).astype("f4" if total_of == "singles" else "f8")
    X = {"start": start, "end": start + gap, "a": a, "b": b, "total": (a + b).astype("f4")}
    y = 5 * gap + a + rng.standard_normal(300)
    with pytest.warns(CollinearityWarning) as caught:
        coef = whole(X, y).coef_
    assert [str(each.message).split(" are ")[0].split(" differ")[0] for each in caught] == [
        "Columns 'a', 'b', 'total'",
        "Columns 'start', 'end'",
    ]
    plain = np.column_stack([start, X["end"] - start, a, b, X["total"]])
    expected = collinear_weights(plain, y) / plain.std(axis=0)
    assert coef[1] == pytest.approx(expected[1], rel=1e-5)
    assert_allclose(coef[2:4] + coef[4], expected[2:4] + expected[4], atol=1e-5)
    assert np.abs(coef[2:]).max() < 1


@pytest.mark.parametrize("form", [{}, {"positive": True}, {"l1_penalty": 0.01}])
@pytest.mark.parametrize("shape", [(1000, 100), (200, 1000)])
def test_many_float32_twins_take_few_steps(form, shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape).astype("f4")
    y = X[:, :20].sum(axis=1) + rng.standard_normal(len(X))
    doubles = whole(np.hstack([X, 2.54 * X.astype(float)]), y, **form)
    with warnings.catch_warnings(action="ignore", category=CollinearityWarning):
        singles = whole(np.hstack([X, 2.54 * X]), y, **form)
    assert singles.n_iter_ <= 2 * doubles.n_iter_
    assert singles.loss_ == pytest.approx(doubles.loss_, abs=1e-6)


@pytest.mark.parametrize("form", [{"positive": True}, {"l1_penalty": 1e-12}, {"l1_penalty": 0.01}])
@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_constraints_and_l1_do_not_fit_rounding(form):
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 300).astype("f4")
    for seed in range(6):
        y = shares[:, 0] + np.random.default_rng(seed).standard_normal(300)
        assert np.abs(whole(shares, y, **form).weights_).max() < 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_features", [60, 2000])
def test_positive_weights_on_low_rank_float32(seed, n_features):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, 8)) @ rng.standard_normal((8, n_features))
    y = X[:, 0] + rng.standard_normal(300)
    with pytest.warns(CollinearityWarning, match=LEFT_OUT):
        model = whole(X.astype("f4"), y, positive=True)
    assert model.n_iter_ < 200
    assert_allclose(model.predict(X), whole(X, y, positive=True).predict(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_positive_weights_on_low_rank_decimals(seed):
    nnls = pytest.importorskip("scipy.optimize").nnls
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((300, 8)) @ rng.standard_normal((8, 60))).round(6)
    y = X[:, 0] + rng.standard_normal(300)
    with pytest.warns(CollinearityWarning, match=FOLLOWED):
        model = whole(X, y, positive=True)
    assert model.n_iter_ < 2000
    least = nnls(X - X.mean(axis=0), y - y.mean(), maxiter=10_000)[1] ** 2 / 300
    assert model.loss_ == pytest.approx(least, rel=1e-9)


@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_a_lasso_on_raw_features_with_large_means():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 300)) + np.logspace(0, 6, 300)
    y, form = X[:, :5].sum(axis=1), {"fit_intercept": False, "standardize": False}
    model = whole(X, y + (noise := rng.standard_normal(100)), l1_penalty=0.1, **form)
    assert model.n_iter_ < 30_000
    assert textbook.optimality(X, y + noise, model.coef_, l1_penalty=0.1, **form)[0] < 1e-9


def test_float32_spectra_have_no_gap_and_still_end():
    rng = np.random.default_rng(0)
    peaks = np.exp(-(np.subtract.outer(np.linspace(0, 1, 40), np.linspace(0, 1, 200)) ** 2) / 0.02)
    X = (rng.random((500, 40)) @ peaks).astype("f4")
    y = X[:, 50] - X[:, 120] + 0.1 * rng.standard_normal(500)
    with pytest.warns(CollinearityWarning) as caught:
        model = whole(X, y)
    assert "left their difference out" in str(caught[0].message)
    Z = (X - model.mean_) / model.std_
    coarse, exact = (collinear_weights(X, y, spread) for spread in (1e-5, 1e-12))
    assert np.var(y - Z @ exact) * 1.1 < model.loss_ < np.var(y - Z @ coarse)


YEARS = np.arange(2015.0, 2024)[:, None] ** [1, 2, 3]


@pytest.mark.parametrize("dtype", [float, int])
def test_the_cube_of_a_year_is_kept(kernel, dtype):
    y = [-9, 0, 3, 4, 1, -1, -3, 3, 9]
    with pytest.warns(CollinearityWarning, match=FOLLOWED):
        model = whole(YEARS.astype(dtype), y)
    assert (model.score(YEARS, y), model.converged_) == (pytest.approx(0.971198), True)
    assert whole(YEARS, y, l2_penalty=1e-6).converged_  # and is quiet


def test_moments_say_that_they_cannot_resolve_it():
    y = np.array([8.12, 4.09, 1.45, 0.53, 0.05, -0.45, -1.42, -3.61, -6.54])
    with pytest.warns(CollinearityWarning), pytest.warns(ConvergenceWarning, match="0, 1, 2 are"):
        assert not LinearRegression().partial_fit(YEARS, y).converged_


def test_a_price_and_its_tax_are_quiet_in_chunks():
    for rng in map(np.random.default_rng, range(50)):
        price = rng.uniform(5, 500, 1000).round(2)
        X, y = np.column_stack([price, (0.0825 * price).round(2)]), rng.standard_normal(1000)
        assert_allclose(in_chunks(X, y, 4).predict(X), whole(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize("heavy", [1e10, 1e12, 1e16, 1e20])
@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_two_heavy_rows_leave_the_rest_to_the_light_ones(heavy):
    X, y = np.arange(8.0)[:, None] ** [1, 2], [1, 3, 2, 5, 4, 7, 9, 8]
    weights = np.where(np.isin(np.arange(8), [2, 5]), heavy, 1)
    assert LinearRegression().fit(X, y, weights).coef_ == pytest.approx([79 / 60, 0.05])
    with pytest.warns(ConvergenceWarning, match="moments cannot locate"):
        LinearRegression().partial_fit(X, y, weights)


def test_forgetting_beside_dummies_is_quiet():
    rng, total = np.random.default_rng(0), Moments.from_rows([], [])
    for _ in range(400):
        X = np.column_stack([rng.random(20), np.eye(3)[rng.integers(3, size=20)]])
        total = 0.9 * total + Moments.from_rows(X, X[:, 0] + rng.standard_normal(20))
    assert LinearRegression().fit_moments(total).converged_


START = 1_700_000_000_000_000_000 + 400_000_000_000 * np.arange(8)
GAPS = np.array([1024, 4096, 2048, 0, 3072, 1024, 4096, 2048])


@pytest.mark.parametrize(
    ("gaps", "contain"),
    [
        (GAPS, np.float64),
        *((g, c) for g in (GAPS, GAPS // 10) for c in (np.int64, np.ndarray.tolist)),
    ],
)
def test_the_gap_between_two_timestamps(kernel, gaps, contain):
    X = contain(np.column_stack([START, START + gaps]))
    with pytest.warns(CollinearityWarning, match=FOLLOWED):
        model = whole(X, gaps)
    assert model.converged_
    assert model.score(X, gaps) == pytest.approx(1, abs=1e-6)


def test_a_gap_near_the_limit_of_doubles(kernel):
    """It is 3e-13 of the spread, so each prediction keeps only four digits."""
    rng = np.random.default_rng(0)
    start, gap = rng.integers(0, 10**13, 200), rng.integers(0, 4, 200)
    X, y = np.column_stack([start, start + gap]), gap + rng.standard_normal(200)
    with pytest.warns(CollinearityWarning, match=FOLLOWED):
        assert_allclose(whole(X, y).coef_, textbook.optimum(X, y)[:-1], rtol=1e-3)


def test_moments_that_cannot_tell_name_the_columns():
    X = np.column_stack([START, Y, START + GAPS])
    with pytest.warns(CollinearityWarning), pytest.warns(ConvergenceWarning, match="Columns 0, 2 "):
        assert not in_chunks(X, GAPS).converged_


def low_rank(n_samples, rank, n_features):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_samples, rank)) @ rng.standard_normal((rank, n_features))
    return X, X[:, 0] + rng.standard_normal(n_samples)


@pytest.mark.parametrize("decimals", [6, 8])
@pytest.mark.parametrize("shape", [(30, 3, 60), (100, 8, 300)])
def test_wide_rows_with_thin_directions_get_the_smallest_optimum(kernel, shape, decimals):
    """The residual ends at 0, and what is left of the gradient lies in the exact null space."""
    X, y = low_rank(*shape)
    X = X.round(decimals)
    expected = collinear_weights(X, y, 1e-13)
    for rows in slice(None), slice(None, None, -1):
        with pytest.warns(CollinearityWarning, match=FOLLOWED):
            weights = whole(X[rows], y[rows]).weights_
        assert np.linalg.norm(weights - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("form", [{"positive": True}, {"l1_penalty": 1e-8}])
@pytest.mark.parametrize("shape", [(100, 8, 300), (200, 20, 1500)])
def test_active_sets_on_wide_rows_with_thin_directions(form, shape):
    X, y = low_rank(*shape)
    with pytest.warns(CollinearityWarning, match=FOLLOWED):
        model = whole(X.round(6), y, **form)
    assert model.n_iter_ < 40_000
    slope, _ = textbook.optimality(X.round(6), y, model.weights_, **form)
    assert slope < 1e-13 * np.abs(model.weights_).max()  # which is the weights' own rounding


def test_large_positive_weights_are_never_quiet():
    X, y = low_rank(300, 8, 60)
    with pytest.warns(CollinearityWarning, match=FOLLOWED):
        assert whole(X.round(10), y, positive=True).weights_.max() > 1e9


def test_moments_cannot_rule_out_a_lag_of_nanoseconds():
    rng = np.random.default_rng(0)
    start, lag = START[0] + rng.integers(0, 365 * 86_400 * 10**9, 1000), rng.integers(0, 30, 1000)
    with pytest.warns(CollinearityWarning), pytest.warns(ConvergenceWarning, match="Columns 0, 1 "):
        in_chunks(np.column_stack([start, start + lag]), lag)


def test_indicators_beside_a_trend_for_each_are_quiet_in_chunks():
    rng = np.random.default_rng(0)
    year, groups = np.tile(np.arange(1905.0, 2005, 3), 2)[:, None], np.eye(2).repeat(34, axis=0)
    X = np.hstack([groups, groups * year, groups * year**2])
    y = groups[:, 0] + ((year[:, 0] - 2000) / 50) ** 2 + 0.1 * rng.standard_normal(68)
    assert_allclose(in_chunks(X, y).predict(X), whole(X, y).predict(X), atol=1e-6 * y.std())


@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
@pytest.mark.parametrize("gap", [1e-2, 1e-7])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_refinement_does_not_follow_the_null_vector_of_indicators(gap, is_sparse):
    contain = pytest.importorskip("scipy.sparse").csr_array if is_sparse else np.asarray
    for rng in map(np.random.default_rng, range(10)):
        a, b, y = rng.standard_normal((3, 5000))
        X = np.c_[a, a + gap * b, np.eye(3)[rng.integers(0, 3, 5000)]]
        assert np.abs(whole(contain(X), y).coef_[2:]).max() < 0.2
