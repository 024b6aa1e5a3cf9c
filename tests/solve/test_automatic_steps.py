"""LinearRegression() reaches the optimum, with weights and a penalty too."""

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import X4, Y4, noisy_plane

from gdcore import ConvergenceWarning, LinearRegression, Moments


def check_smallest_optimum(X, y):
    model = LinearRegression().fit(X, y)
    Z = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    weights = np.linalg.lstsq(Z, y - y.mean(), rcond=1e-11)[0]
    least = np.mean((Z @ weights + y.mean() - y) ** 2)
    assert model.converged_
    assert abs(np.mean((model.predict(X) - y) ** 2) - least) <= 1e-10 * y.var()
    assert abs(model.loss_ - least) <= 1e-10 * y.var()
    assert_allclose(model.weights_, weights, atol=1e-7 * np.abs(weights).max())
    assert model.loss_history()[0] == pytest.approx(np.mean(y**2), rel=1e-9)
    assert np.all(np.diff(model.loss_history()) <= 0)


@given(st.integers(3, 200), st.integers(2, 30), st.integers(0, 999), st.sampled_from([0, 1]))
def test_collinear_columns(n_samples, n_features, seed, noise):
    X, y = noisy_plane(n_samples, n_features, seed, noise)
    one_hot = np.eye(4)[np.random.default_rng(seed).integers(4, size=n_samples)]
    check_smallest_optimum(np.column_stack([X, X[:, 0], 1.8 * X[:, 1] + 32, one_hot]), y)


@pytest.mark.parametrize("shape", [(40, 1500), (1500, 1000), (1300, 1100)])
def test_many_correlated_features(shape):
    rng = np.random.default_rng(0)
    X = np.cumsum(rng.standard_normal(shape), axis=1)
    check_smallest_optimum(X, X[:, ::7].sum(axis=1) + rng.standard_normal(len(X)))


@pytest.mark.parametrize("shape", [(61, 60), (60, 60), (200, 203)])
@pytest.mark.parametrize("seed", range(3))
def test_refinement_retraces_the_first_round(shape, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    model = LinearRegression().fit(X, y)
    assert model.n_iter_ <= min(shape) + 5
    assert np.abs(model.predict(X) - y).max() < 3e-13  # one round alone leaves more


def polynomial(degree, start, stop, noise, wave=0):
    """A wave needs the highest powers."""
    x = np.linspace(start, stop, 41)
    X = x[:, None] ** np.arange(1, degree + 1)
    return X, 1 + X.sum(axis=1) + wave * np.cos(2 * x) + noise * np.sin(np.arange(41) ** 2)


@pytest.mark.parametrize(
    ("data", "digits"),
    [
        (polynomial(5, 0, 20, 0), 9),
        (polynomial(5, 0, 20, 1e7), 9),
        (polynomial(10, -9, -3, 1e7, 1e10), 6),
    ],
)
@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_digits_on_ill_conditioned_polynomials(kernel, data, digits):
    model = LinearRegression().fit(*data)
    assert_allclose([*model.coef_, model.intercept_], textbook.optimum(*data), rtol=10.0**-digits)


@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_moments_alone_warn_where_they_cost_accuracy():
    with pytest.warns(ConvergenceWarning, match="collinear"):
        model = LinearRegression().fit_moments(
            Moments.from_rows(*polynomial(10, -9, -3, 1e7, 1e10))
        )
    assert not model.converged_


@pytest.mark.parametrize("settings", [{}, {"learning_rate": 0.1}, {"max_iterations": 50}])
@pytest.mark.parametrize("scale", [1e-4, 1e-100, 1e100])
def test_the_automatic_tolerance_has_no_units(settings, scale):
    model = LinearRegression(**settings).fit(X4, scale * Y4)
    assert model.converged_
    assert model.predict([5]) == pytest.approx(11 * scale, rel=1e-11, abs=0)


def test_each_setting_is_automatic_on_its_own():
    X, y = noisy_plane(100, 20)
    full, cut = LinearRegression().fit(X, y), LinearRegression(max_iterations=3).fit(X, y)
    assert not cut.converged_
    assert cut.loss_history() == pytest.approx(full.loss_history()[:3])
    drops = -np.diff(LinearRegression(tolerance=1e-3).fit(X, y).loss_history())
    assert drops[-1] < 1e-3 <= drops[:-1].min()


def test_weighted_example():
    model = LinearRegression().fit([[0], [1], [2]], [0, 0, 3], [1, 1, 2])
    assert [model.coef_[0], model.intercept_] == pytest.approx([18 / 11, -6 / 11])


@pytest.mark.parametrize("absent", [1e6, 1e308])
def test_a_zero_weight_is_an_absent_row(kernel, absent):
    model = LinearRegression().fit([[1], [2], [3], [absent]], [3, 5, 7, -999], [1, 1, 1, 0])
    assert [model.predict([5]), model.mean_[0], model.loss_] == pytest.approx([11, 2, 0])


@pytest.mark.parametrize("shape", [(300, 3), (300, 25), (12, 1100)])
@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_integer_weights_repeat_rows(kernel, shape, scale):
    X, y = noisy_plane(*shape)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = LinearRegression(1e-3, 30, 0).fit(X, y, counts * scale)
    repeated = LinearRegression(1e-3, 30, 0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.loss_history(), repeated.loss_history(), rtol=1e-10)
    assert_allclose(weighted.std_, repeated.std_, rtol=1e-12)


def test_a_light_outlier_does_not_spoil_the_variance(kernel):
    model = LinearRegression().fit(
        [[1e12]] * 20 + [[1], [3]], [0] * 20 + [1, 3], [1e-60] * 20 + [1, 1]
    )
    assert [model.mean_[0], model.std_[0], model.coef_[0]] == pytest.approx([2, 1, 1], rel=1e-12)
