"""Penalties that share a run score as they would one by one."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_plane

from gdcore import LinearRegression, PenaltySearchCV

PENALTIES = [1e4, 0, 1e-7, 1e-3, 1e-3, 0.5]


def one_by_one(X, y, weights, splits, **form):
    def loss(train, test, l2):
        model = LinearRegression(l2_penalty=l2, **form).fit(X[train], y[train], weights[train])
        return np.average((model.predict(X[test]) - y[test]) ** 2, 0, weights[test]).mean()

    return np.mean([[loss(*split, l2) for l2 in PENALTIES] for split in splits], axis=0)


@pytest.mark.parametrize("shape", [(40, 1), (40, 9), (40, 35), (30, 50), (30, 1100)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["plain", "repeated rows", "bootstrap"])
def test_scores(shape, fit_intercept, kind):
    (X, y), rng, n = noisy_plane(*shape), np.random.default_rng(0), shape[0]
    y, weights = np.c_[y, np.sin(y)], rng.choice([0, 1, 2.5], n, p=[0.1, 0.6, 0.3])
    splits = [(np.delete(np.arange(n), test), test) for test in np.split(rng.permutation(n), 2)]
    if kind == "repeated rows":
        X[1::4] = X[::4][: len(X[1::4])]
    if kind == "bootstrap":
        splits = [(rng.choice(train, n), test) for train, test in splits]
    estimator = LinearRegression(fit_intercept=fit_intercept)
    search = PenaltySearchCV(estimator, l2_penalty=PENALTIES, cv=splits).fit(X, y, weights)
    expected = one_by_one(X, y, weights, splits, fit_intercept=fit_intercept)
    assert_allclose(-search.cv_results_["mean_test_score"], expected, rtol=1e-8)


@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
@pytest.mark.parametrize("n_features", [241, 1100])
def test_scores_under_very_uneven_weights(n_features):
    splits = [(np.arange(4, 20), np.arange(4))]
    for rng in map(np.random.default_rng, range(10)):
        X, y = rng.normal(size=(20, n_features)), rng.normal(size=20)
        X[-1], weights = X[-2], rng.lognormal(size=20) ** 8
        search = PenaltySearchCV(l2_penalty=PENALTIES, cv=splits).fit(X, y, weights)
        expected = one_by_one(X, y, weights, splits)
        assert_allclose(-search.cv_results_["mean_test_score"], expected, rtol=1e-8)


@pytest.mark.parametrize("n_features", [5, 50, 1100])
@pytest.mark.parametrize("is_held_out", [False, True])
def test_a_fold_without_weight_is_named(n_features, is_held_out):
    weights = 1.0 * ((np.arange(30) < 6) == is_held_out)
    with pytest.raises(ValueError, match="Fold 0 has no weight"):
        PenaltySearchCV().fit(*noisy_plane(30, n_features), weights)


def test_a_held_out_row_whose_products_overflow_is_still_scored():
    X, y = noisy_plane(30, 1100)
    X[:, 0] *= 1e-200
    X[0, 0], y, weights = 1e110, y * 1e-200, np.ones(30)
    splits = [(np.arange(10, 30), np.arange(10))]
    search = PenaltySearchCV(l2_penalty=PENALTIES, cv=splits).fit(X, y)
    assert_allclose(-search.cv_results_["mean_test_score"], one_by_one(X, y, weights, splits), 1e-8)


@pytest.mark.parametrize("shape", [(60, 9), (30, 50), (30, 1100)])
def test_the_default_search_takes_no_run_of_its_own_for_a_penalty(monkeypatch, shape):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.setattr("gdcore._fits.path.solve", None)
    X, y = noisy_plane(*shape)
    _, axes = PenaltySearchCV().fit(X, y).plot()
    (l2, *_), coef = (
        axes.lines[0].get_xdata()[50:],
        [line.get_ydata()[50] for line in axes.lines[:-1]],
    )
    expected = LinearRegression(l2_penalty=l2).fit(X, y).coef_
    assert np.isclose(np.c_[coef], expected, 1e-9, 0).any(axis=1).all()


def test_many_folds_are_held_a_few_at_a_time(monkeypatch):
    X, y = noisy_plane(600, 60)
    search = PenaltySearchCV(l2_penalty=PENALTIES, cv=300)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr("gdcore._fits.folds.MOST_FOLD_VALUES", 0)
    tracemalloc.start()
    scores, peak = (
        search.fit(X, y).cv_results_["mean_test_score"],
        tracemalloc.get_traced_memory()[1],
    )
    tracemalloc.stop()
    assert_allclose(scores, expected, rtol=1e-10)
    assert peak < 6 * X.nbytes
