"""Inputs on which one of the solver's safeguards decides the answer, or the work that it takes."""

import numpy as np
import pytest
import textbook
from numpy.testing import assert_allclose
from samples import noisy_plane, stable_rate

from gdcore import CollinearityWarning, ConvergenceWarning, LinearRegression
from gdcore._solve.route import Route
from gdcore._tables.dense import DenseTable

ignore_collinearity = pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")


def calls_of(monkeypatch, owner, name, most=10_000):
    """Record a method's arguments. Too many calls fail the test, so that it cannot hang."""
    calls, method = [], getattr(owner, name)

    def recorded(self, *arguments, **options):
        calls.append(arguments)
        assert len(calls) <= most
        return method(self, *arguments, **options)

    monkeypatch.setattr(owner, name, recorded)
    return calls


@pytest.fixture
def passes(monkeypatch):
    return calls_of(monkeypatch, DenseTable, "gradient")


@pytest.fixture
def small_is_wide(monkeypatch):
    """Send 60 features the way of thousands: to the dual, or to working sets."""
    for module in "costs", "data":
        monkeypatch.setattr(f"gdcore._solve.{module}.ALWAYS_CORRELATIONS", 50)
    monkeypatch.setattr("gdcore._base.tuning.MOST_ADDED", 5)


def spectrum(n_samples, n_features, thinnest, seed=0, noise=1.0):
    """Rows whose singular values fall evenly, on a log scale, from about 1 to the thinnest."""
    rng, rank = np.random.default_rng(seed), min(n_samples, n_features)
    X = rng.standard_normal((n_samples, rank)) * np.geomspace(1, thinnest, rank)
    X = X @ rng.standard_normal((rank, n_features))
    return X, X[:, 0] + noise * rng.standard_normal(n_samples)


def low_rank(n_samples, rank, n_features, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, rank)) @ rng.standard_normal((rank, n_features))
    return X, X[:, 0] + noise * rng.standard_normal(n_samples)


def smallest_optimum(X, y, rcond=1e-12):
    return np.linalg.lstsq((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean(), rcond=rcond)[0]


def assert_near(weights, expected, tolerance):
    assert_allclose(weights, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def assert_exact_predictions(model, X, y, weights=None):
    expected = textbook.exact_predictions(X, textbook.exact_optimum(X, y, weights))
    assert_allclose(model.predict(X), expected, rtol=0, atol=1e-6 * y.std())


# The dual


@pytest.mark.parametrize("excess", [2.1, 1e3, 1e9])
def test_an_unstable_history_keeps_its_first_losses(small_is_wide, excess):
    """Summing back to them from a later and far higher loss would cancel every digit."""
    X, y = noisy_plane(10, 100)
    settings = excess * stable_rate(X), 12, 0
    with pytest.warns(ConvergenceWarning, match="too large"):
        model = LinearRegression(*settings).fit(X, y)
    assert_allclose(model.loss_history(), textbook.fit(X, y, *settings).losses, rtol=1e-9)


def test_the_dual_reads_the_rows_no_more_than_it_must(small_is_wide, passes):
    """Once for the first gradient, once for the weights, and once for their gradient and loss."""
    X, y = noisy_plane(20, 150)
    settings = stable_rate(X), 60, 0
    model = LinearRegression(*settings).fit(X, y)
    assert_allclose(model.loss_history(), textbook.fit(X, y, *settings).losses, rtol=1e-10)
    assert len(passes) == 3


@pytest.mark.parametrize("seed", range(4))
def test_the_dual_does_not_follow_the_rounding_of_its_residual(small_is_wide, seed):
    X, y = low_rank(40, 3, 150, seed)
    assert_near(LinearRegression().fit(X, y).weights_, smallest_optimum(X, y), 1e-12)


def test_the_dual_does_not_fit_float32_rounding(small_is_wide, passes):
    """The rows would have to undo that, at a pass for each step."""
    for seed in range(10):
        X, y = low_rank(20, 2, 150, seed)
        with pytest.warns(CollinearityWarning, match="left their difference out"):
            model = LinearRegression().fit((X + 3000).astype("f4"), y)
        assert_near(model.weights_, smallest_optimum(X, y), 1e-2)
    assert len(passes) < 120


def test_the_dual_hands_over_once_its_directions_are_no_longer_conjugate(small_is_wide):
    X, y = spectrum(40, 150, 1e-3)
    model = LinearRegression().fit(X, y)
    assert_near(model.weights_, smallest_optimum(X, y), 1e-10)
    assert model.n_iter_ <= 5 * len(X)


def test_directions_from_before_a_late_switch_are_forgotten(small_is_wide, monkeypatch):
    monkeypatch.setattr("gdcore._solve.route.break_even_steps", lambda _: 100)
    X, y = spectrum(120, 200, 1e-4)
    model = LinearRegression().fit(X, y)
    assert_near(model.weights_, smallest_optimum(X, y), 1e-9)
    assert model.n_iter_ <= 4.4 * len(X)


# Steps on the rows


@pytest.fixture
def only_rows(small_is_wide, monkeypatch):
    monkeypatch.setattr("gdcore._solve.data.correlations_pay", lambda *_: False)
    monkeypatch.setattr("gdcore._solve.data.ALWAYS_CORRELATIONS", 0)
    monkeypatch.setattr("gdcore._solve.route.break_even_steps", lambda _: np.inf)


@pytest.mark.parametrize(("thinnest", "most_steps"), [(1, 26), (0.01, 200)])
def test_steps_without_a_basis_stop_at_the_promised_accuracy(
    only_rows, monkeypatch, thinnest, most_steps
):
    """The first case ends in one round, and the second is refined."""
    monkeypatch.setattr("gdcore._solve.route.gradients_fit", lambda _: False)
    X, y = noisy_plane(400, 60) if thinnest == 1 else spectrum(200, 40, thinnest)
    model = LinearRegression().fit(X, y)
    assert_near(model.weights_, smallest_optimum(X, y), 1e-9)
    assert model.n_iter_ <= most_steps


@ignore_collinearity
@pytest.mark.parametrize("seed", range(3))
def test_short_directions_on_huge_features_do_not_underflow(only_rows, seed):
    X, y = spectrum(40, 6, 1, seed)
    X, weights = 1e300 * X, np.where(np.arange(40) < 2, 1, 1e-14)
    assert_exact_predictions(LinearRegression().fit(X, y, weights), X, y, weights)


# Active sets and working sets


def test_rounding_never_takes_a_positive_weight_below_zero():
    """The second weight is best at exactly 0, so a whole step ends within a rounding of it."""
    rng = np.random.default_rng(0)
    for X in rng.standard_normal((2000, 12, 2)).cumsum(axis=2):
        coef = LinearRegression(positive=True).partial_fit(X, X[:, 0]).coef_
        assert coef.min() >= 0
        assert abs(coef - [1, 0]).max() < 1e-12


@pytest.mark.parametrize("seed", range(3))
def test_a_warm_start_allows_for_the_rounding_of_its_gradient(seed):
    X, y = low_rank(20, 6, 60, seed)
    X = X.round(2)
    model = LinearRegression(l1_penalty=1e-13).partial_fit(X, y)
    assert model.converged_
    assert textbook.optimality(X, y, model.weights_, l1_penalty=1e-13)[0] < 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_equal_columns_join_a_working_set_together(small_is_wide, seed):
    X, y = noisy_plane(30, 40, seed)
    X = np.hstack([X, 3 * X, 0.7 * X])
    weights = LinearRegression(l1_penalty=0.1).fit(X, y).weights_
    assert textbook.optimality(X, y, weights, l1_penalty=0.1)[0] < 1e-9
    assert np.ptp(weights.reshape(3, -1), axis=0).max() < 1e-9


@ignore_collinearity
@pytest.mark.parametrize(
    ("shape", "form", "most_sets"),
    [((40, 4, 600), {"positive": True}, 6), ((20, 6, 60), {"l1_penalty": 1e-13}, 100)],
    ids=["grow", "cycle"],
)
def test_float32_rounding_does_not_keep_working_sets_changing(
    small_is_wide, monkeypatch, shape, form, most_sets
):
    """It makes violators of most columns, and they gain nothing when they join."""
    calls_of(monkeypatch, Route, "on_columns", most_sets)
    X, y = low_rank(*shape)
    model = LinearRegression(**form).fit(X.astype("f4"), y)
    assert textbook.optimality(X, y, model.weights_, **form)[0] < 1e-5


def test_a_working_set_never_copies_most_of_the_columns(small_is_wide, monkeypatch):
    monkeypatch.setattr("gdcore._solve.working_set.MOST_FEATURES", 10)
    copies = calls_of(monkeypatch, DenseTable, "select")
    X, y = noisy_plane(50, 100)
    weights = LinearRegression(l1_penalty=0.01).fit(X, y).weights_
    assert textbook.optimality(X, y, weights, l1_penalty=0.01)[0] < 1e-9
    assert max(len(columns) for (columns,) in copies) <= 25 < np.count_nonzero(weights)


# Refinement


@ignore_collinearity
def test_rows_too_light_for_the_moments_still_decide_a_weight():
    rng = np.random.default_rng(5)
    X, y = rng.standard_normal((20, 2)), rng.standard_normal(20)
    X[2:, 1], weights = X[2:, 0], np.where(np.arange(20) < 2, 1e-13, 1)
    assert_exact_predictions(LinearRegression().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_nearly_perfect_fit_finds_a_direction_that_the_moments_hide(seed):
    X, y = low_rank(40, 2, 4, seed, noise=1e-6)
    X = X.round(8)
    with pytest.warns(CollinearityWarning, match="followed"):
        model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_, textbook.optimum(X, y)[:-1], rtol=1e-4)


@ignore_collinearity
def test_an_active_set_with_thin_directions_is_refined_on_the_rows():
    """The loss must be near that of the smallest exact fit, which the optimum can only beat."""
    X, y = low_rank(12, 4, 25)
    X = X.round(9)
    model = LinearRegression(l1_penalty=1e-13).fit(X, y)
    exact_fit = smallest_optimum(X, y, 1e-13)
    assert model.loss_ <= textbook.optimality(X, y, exact_fit, l1_penalty=1e-13)[1]


@pytest.mark.parametrize("seed", [2, 3, 5])
def test_a_slope_too_small_for_the_moments_is_checked_on_the_rows(seed):
    """The columns differ by 1e-13, so each prediction keeps only three digits."""
    X, y = spectrum(100, 2, 1e-13, seed)
    with pytest.warns(CollinearityWarning, match="followed"):
        model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_, textbook.optimum(X, y)[:-1], rtol=1e-2)


def test_refinement_stops_at_the_last_digit_of_the_weights():
    X, y = noisy_plane(50, 10, noise=0)
    model = LinearRegression().fit(X, y)
    assert_near(model.weights_, smallest_optimum(X, y), 1e-13)
    assert model.n_iter_ <= 16


def test_float32_rounding_is_recognised_without_a_pass(passes):
    X, y = low_rank(40, 3, 10)
    with pytest.warns(CollinearityWarning, match="left their difference out"):
        model = LinearRegression().fit(X.astype("f4"), y)
    assert_near(model.weights_, smallest_optimum(X, y), 1e-6)
    assert not passes


@ignore_collinearity
@pytest.mark.parametrize("gap", [1e-6, 1e-8], ids=["still moving", "still flat"])
def test_running_out_of_rounds_is_never_quiet(monkeypatch, gap):
    monkeypatch.setattr("gdcore._solve.refine.MOST_ROUNDS", 1)
    X, y = low_rank(40, 2, 3, noise=0)
    thin = np.random.default_rng(1).standard_normal(40)
    X[:, 2] += gap * thin
    # The second slope is too small for the moments, so only the last round meets its direction.
    y = y + (thin if gap == 1e-6 else 1e-6 * thin)
    with pytest.warns(ConvergenceWarning, match="double precision cannot locate"):
        assert not LinearRegression().fit(X, y).converged_


@ignore_collinearity
@pytest.mark.parametrize("seed", range(8))
def test_moments_warn_of_a_power_that_they_hide(seed):
    x = np.random.default_rng(seed).random(20) + 1
    X, y = x[:, None] ** np.arange(1, 11), np.sin(3 * x)
    with pytest.warns(ConvergenceWarning, match="moments cannot locate"):
        LinearRegression().partial_fit(X, y)


def test_an_l1_penalty_outweighs_what_moments_of_timestamps_may_hide():
    rng = np.random.default_rng(0)
    start, y = rng.integers(0, 10**15, 100), rng.standard_normal(100)
    X = np.column_stack([start, start, rng.integers(9, size=100)])
    model = LinearRegression(l1_penalty=0.01).partial_fit(X, y)
    assert model.converged_
    assert textbook.optimality(X, y, model.weights_, l1_penalty=0.01)[0] < 1e-9


@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_working_sets_do_not_cycle_on_float32_rounding():
    rng = np.random.default_rng(10)
    X = (rng.normal(size=(30, 160)) * 1e-4 + rng.normal(size=(30, 1))).astype(np.float32)
    model = LinearRegression(max_iterations=20_000, l1_penalty=1e-6).fit(X, rng.normal(size=30))
    assert model.converged_


@pytest.mark.parametrize("shape", [(4, 60), (8, 12), (30, 300)])
def test_long_integers_that_vary_less_than_their_mean_is_rounded(shape):
    weights = np.r_[1e9, 1e-3, np.ones(shape[0] - 2)]
    for rng in map(np.random.default_rng, range(12)):
        X, y = rng.integers(-200, 200, shape), rng.normal(size=shape[0])
        far, near = (LinearRegression().fit(X + start, y, weights).coef_ for start in (2**60, 0))
        assert np.abs(far - near).max() < 1e-6 * np.abs(near).max()
