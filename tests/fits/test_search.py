"""PenaltySearchCV gives GridSearchCV's numbers."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import noisy_plane
from strategies import forms, problems

from gdcore import (
    CollinearityWarning,
    ConvergenceWarning,
    DivergenceError,
    LinearRegression,
    Moments,
    NotFittedError,
    PenaltySearchCV,
)  # fmt: skip

selection = pytest.importorskip("sklearn.model_selection")


def check(estimator, grid, cv, X, y, **weights):
    ours = PenaltySearchCV(estimator, **grid, cv=cv).fit(X, y, **weights)
    theirs = selection.GridSearchCV(estimator, grid, cv=cv, scoring="neg_mean_squared_error")
    theirs.fit(X, y, **weights)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in ours.cv_results_:
        if key.startswith(("split", "mean", "param_")):
            assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], rtol=1e-8)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=1e-8)
    if ours.best_index_ == theirs.best_index_:  # or two were level, up to rounding
        assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-8, atol=1e-8)
    return ours


splitters = st.sampled_from(
    [3, selection.KFold(3, shuffle=True, random_state=0), selection.TimeSeriesSplit(2)]
)
grids = st.sampled_from(
    [
        {"l1_penalty": [0.03, 3, 0.3]},
        {"l2_penalty": [1, 1e-3, 30]},
        {"l1_penalty": [0.5, 0.05], "l2_penalty": [0.01, 1]},
    ]
)


@settings(max_examples=80)
@given(problems(), forms, grids, splitters, st.booleans())
def test_any_form_and_splitter(problem, form, grid, cv, has_rate):
    X, Y, weights = problem
    steps = (0.1 / (1 + (X**2).sum(axis=1).max() + 30 * X.shape[1]), 20, 0) if has_rate else ()
    check(LinearRegression(*steps, **form), grid, cv, X, Y, sample_weight=weights + 0.25)


def test_scaling_happens_inside_each_fold():
    X, y = np.array([[0], [1], [2], [3], [4], [20]]), np.arange(6)
    search = PenaltySearchCV(l2_penalty=[0.01, 1, 100], cv=3).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], [-38.4618, -8.1735, -6.0041], atol=5e-5)
    assert search.cv_results_["rank_test_score"].tolist() == [3, 2, 1]
    assert search.score(X, y) == LinearRegression(l2_penalty=100).fit(X, y).score(X, y)


def test_what_the_moments_cannot_resolve_comes_from_the_rows():
    rng = np.random.default_rng(0)
    start, gap = rng.uniform(0, 1e8, 90), rng.standard_normal(90)
    X = np.column_stack([start, start + gap])
    search = PenaltySearchCV(l2_penalty=[0, 1], cv=3)
    with pytest.warns(CollinearityWarning) as caught:
        search.fit(X, gap + 0.1 * rng.standard_normal(90))
    assert len(caught) == 1  # for the model that was chosen
    assert -search.best_score_ == pytest.approx(0.01, rel=0.3)
    check(LinearRegression(), {"l2_penalty": [0, 1e-6]}, 3, *noisy_plane(90, 4, noise=1e-5))


def test_groups_and_named_columns():
    X, y = noisy_plane(60, 2)
    rows, groups, cv = (
        {"a": X[:, 0], "b": X[:, 1], "y": y},
        np.arange(60) % 7,
        selection.GroupKFold(3),
    )
    expected = check(LinearRegression(), {"l2_penalty": [0.1]}, cv, X, y, groups=groups)
    search = PenaltySearchCV(l2_penalty=[0.1], cv=cv).fit(rows, "y", groups=groups)
    assert search.best_score_ == pytest.approx(expected.best_score_)


def test_one_moments_per_fold():
    X, y = noisy_plane(90, 4)
    parts = map(Moments.from_rows, np.split(X, 3), np.split(y, 3))
    search, expected = PenaltySearchCV().fit_moments(parts), PenaltySearchCV(cv=3).fit(X, y)
    assert_allclose(search.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert pickle.loads(pickle.dumps(search)).predict(X) == pytest.approx(expected.predict(X))


def parts_of(X, y, n_parts):
    return list(map(Moments.from_rows, np.split(X, n_parts), np.split(y, n_parts)))


def test_a_time_series_of_moments_does_not_train_on_its_future():
    parts = parts_of(np.arange(6)[:, None], np.array([0, 1, 3, 2, 6, 9]), 3)
    search = PenaltySearchCV(l2_penalty=[0.1], cv=selection.TimeSeriesSplit(2))
    assert search.fit_moments(parts).best_score_ == pytest.approx(-8.407025, abs=5e-7)
    assert search.set_params(cv=2).fit_moments(parts).n_splits_ == 3


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (selection.TimeSeriesSplit(2, max_train_size=2, test_size=1, gap=1), None),
        (selection.KFold(3, shuffle=True, random_state=0), None),
        (selection.LeaveOneGroupOut(), list("abacbb")),
        ([([0, 0, 3], [5]), ([4], [1, 2])], None),
    ],
)
def test_a_splitter_splits_the_parts(cv, groups):
    X, y = noisy_plane(60, 3)
    rows = np.arange(60).reshape(6, 10)
    splits = cv if isinstance(cv, list) else cv.split(rows, groups=groups)
    on_rows = [(rows[train].ravel(), rows[test].ravel()) for train, test in splits]
    grid = {"l2_penalty": [0.01, 1]}
    expected = check(LinearRegression(), grid, on_rows, X, y)

    search = PenaltySearchCV(**grid, cv=cv).fit_moments(parts_of(X, y, 6), groups=groups)

    assert search.n_splits_ == len(on_rows)
    for key in (f"split{k}_test_score" for k in range(len(on_rows))):
        assert_allclose(search.cv_results_[key], expected.cv_results_[key], rtol=1e-10)
    assert_allclose(search.predict(X), expected.predict(X), rtol=1e-10)


def test_a_huge_part_leaves_no_rounding_in_folds_without_it():
    X, y = noisy_plane(60, 2)
    X[40:] *= 1e12
    search = PenaltySearchCV(l2_penalty=[0.1], cv=[([0], [1])]).fit_moments(parts_of(X, y, 3))
    errors = LinearRegression(l2_penalty=0.1).fit(X[:20], y[:20]).predict(X[20:40]) - y[20:40]
    assert -search.best_score_ == pytest.approx(np.mean(errors**2), rel=1e-10)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (selection.KFold(5), None, "cannot split 3 Moments.*n_splits=5"),
        (selection.StratifiedKFold(2), None, "cannot split 3 Moments"),
        (selection.GroupKFold(2), None, "cannot split 3 Moments.*groups"),
        (selection.GroupKFold(2), np.arange(30), r"cannot split 3 Moments.*\[3, 30\]"),
        ([(range(20), range(20, 30))], None, "cannot split 3 Moments.*out of bounds"),
        ([([0], [1]), ([], [2])], None, "Fold 1 has no weight"),
    ],
)
def test_splits_that_do_not_suit_the_parts(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        PenaltySearchCV(cv=cv).fit_moments(parts_of(*noisy_plane(30, 2), 3), groups=groups)


def test_no_cv_is_five_folds():
    search = check(LinearRegression(), {"l2_penalty": [0.1, 1]}, None, *noisy_plane(30, 2))
    assert search.n_splits_ == 5


@given(problems(), forms)
@settings(max_examples=25)
def test_automatic_l1_starts_where_all_is_zero(problem, form):
    X, Y, _ = problem
    search = PenaltySearchCV(LinearRegression(**form), l1_penalty="auto", cv=2).fit(X[:, :40], Y)
    most = search.cv_results_["param_l1_penalty"][0]
    fit = LinearRegression(**form | {"l1_penalty": most * (1 + 1e-9)}).fit
    assert not fit(X[:, :40], Y).coef_.any()
    fit = LinearRegression(**form | {"l1_penalty": most * 0.99}).fit
    assert fit(X[:, :40], Y).coef_.any() or most == 0


def test_a_candidate_that_nearly_overflows_warns_once():
    search = PenaltySearchCV(LinearRegression(0.1, 100, 0), l2_penalty=[60, 1])
    with pytest.warns(ConvergenceWarning, match="5 of 10 fits went wrong") as caught:
        search.fit(*noisy_plane(60, 2))
    assert (len(caught), search.cv_results_["std_test_score"][0]) == (1, np.inf)


def test_a_candidate_that_overflows_scores_nan():
    X, y = noisy_plane(60, 2)
    with pytest.warns(ConvergenceWarning, match="5 of 10 fits went wrong.*overflowed"):
        search = PenaltySearchCV(LinearRegression(0.1), l2_penalty=[1000, 1]).fit(X, y)
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(DivergenceError):
        search.set_params(l2_penalty=[1000]).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"l1_penalty": 0.1}, "l1_penalty must be a list"),
        ({"l2_penalty": []}, "at least one"),
        ({"l2_penalty": [-1]}, "l2_penalty must be finite"),
        ({"cv": 1}, "cv must be at least 2"),
        ({"cv": "5"}, "cv must be an integer"),
        ({"cv": 99}, "only 20 sample"),
        ({"estimator": "ridge"}, "estimator must be"),
    ],
)
def test_bad_settings(arguments, message):
    search = PenaltySearchCV(**arguments)
    with pytest.raises((TypeError, ValueError), match=message):
        search.fit(*noisy_plane(20, 2))
    with pytest.raises(NotFittedError):
        search.predict([1, 2])


def test_a_bad_value_is_named_by_its_own_row():
    X, y = noisy_plane(20, 2)
    X[17, 1] = np.nan
    with pytest.raises(ValueError, match="row 17, column 1"):
        PenaltySearchCV().fit(X, y)


def test_automatic_l1_spans_features_of_every_scale():
    X, y = noisy_plane(60, 4, noise=0.1)
    X = np.column_stack([1.7e9 + 1e7 * np.random.default_rng(1).random(60), X])
    assert (
        PenaltySearchCV(LinearRegression(standardize=False), l1_penalty="auto")
        .fit(X, y)
        .score(X, y)
        > 0.98
    )


def test_a_fold_without_weight_is_named():
    with pytest.raises(ValueError, match="Fold 1 has no weight"):
        PenaltySearchCV(cv=3).fit(*noisy_plane(60, 2), np.repeat([1, 0, 1], 20))


def test_held_out_rows_are_scored_a_few_candidates_at_a_time(monkeypatch):
    sparse = pytest.importorskip("scipy.sparse")
    monkeypatch.setattr("gdcore._fits.scores.MOST_VALUES_HELD", 30)
    X, y = noisy_plane(n_samples=60, n_features=5, seed=0)
    grid = {"l2_penalty": [0.01, 0.1, 1, 10, 100]}
    check(LinearRegression(), grid, selection.TimeSeriesSplit(2), sparse.csr_array(X), y)


def test_groups_that_cannot_be_used():
    X, y = noisy_plane(20, 2)
    with pytest.warns(UserWarning, match="groups is ignored"):
        PenaltySearchCV(l2_penalty=[1], cv=2).fit(X, y, groups=np.arange(20) % 2)
    with pytest.warns(UserWarning, match="groups is ignored") as caught:
        PenaltySearchCV(l2_penalty=[1]).fit_moments(parts_of(X, y, 2), groups=[0, 1])
    assert caught[0].filename == __file__
    with pytest.raises(TypeError, match="pass the column, not 'town'"):
        PenaltySearchCV(cv=selection.GroupKFold(2)).fit(X, y, groups="town")
