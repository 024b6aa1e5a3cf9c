"""Lasso, positive weights, several targets and cross-validation, at the peers' own tolerances."""

import tracemalloc
from functools import partial
from typing import Any

import numpy as np
import skglm
from daal4py.sklearn.linear_model import Lasso as IntelLasso
from sklearn import linear_model
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearnex import linear_model as intel

from benchmarks import peers
from benchmarks.timing import Table, require_agreement
from gdcore import LinearRegression, PenaltySearchCV

CORRELATION = 0.5


def run() -> dict[str, float]:
    table = Table("Penalties and targets")
    for shape, share in [
        ((1_000_000, 50), 0.01),
        ((100_000, 200), 0.01),
        ((500, 50_000), 0.05),
        ((1_500, 6_000), 0.05),
    ]:
        _lasso(table, shape, share)
    _positive(table)
    _targets(table)
    for shape in (1_000_000, 50), (100_000, 200), (20_000, 1_000), (442, 10):
        X, y = _standardised(*shape)
        _l1_search(table, X, y)
        _l2_search(table, X, y)
    _many_folds()
    return table.ratios


def _standardised(*shape: int) -> tuple[Any, Any]:
    return peers.standardised(*shape, CORRELATION)


def _lasso(table: Table, shape: tuple[int, int], share: float) -> None:
    X, y = _standardised(*shape)
    alpha, columns = share * np.abs(y @ X).max() / len(y), np.asfortranarray(X)
    calls = {
        "scikit-learn": partial(linear_model.Lasso(alpha).fit, columns, y),
        "intelex": partial(IntelLasso(alpha).fit, X, y),
        "skglm": partial(skglm.Lasso(alpha).fit, columns, y),
    }
    if shape[0] > shape[1]:
        calls["precompute"] = partial(linear_model.Lasso(alpha, precompute=True).fit, columns, y)
    calls["skglm"]()  # compile
    model, answers = table.compare(
        f"lasso at {share:.0%}, {peers.size(X)}",
        partial(LinearRegression(l1_penalty=2 * alpha).fit, X, y),
        calls,
    )
    for name, theirs in answers.items():
        loss = np.mean((theirs.predict(X) - y) ** 2) + 2 * alpha * np.abs(theirs.coef_).sum()
        assert model.loss_ <= loss * (1 + 1e-12), name


def _positive(table: Table) -> None:
    X, y = _standardised(1_000_000, 50)
    lasso = linear_model.Lasso(1e-9, positive=True, precompute=True)
    model, answers = table.compare(
        f"`positive`, {peers.size(X)}",
        partial(LinearRegression(positive=True).fit, X, y),
        {"scikit-learn": partial(linear_model.LinearRegression(positive=True).fit, X, y)},
    )
    require_agreement(model.coef_, answers["scikit-learn"].coef_, 1e-9, "scikit-learn")
    table.compare(
        "the same, beside a lasso with almost no penalty",
        partial(model.fit, X, y),
        {"precompute": partial(lasso.fit, np.asfortranarray(X), y)},
    )


def _targets(table: Table) -> None:
    X, _ = _standardised(200_000, 256)
    rng = np.random.default_rng(1)
    Y = X @ rng.standard_normal((256, 32)) + rng.standard_normal((len(X), 32))
    model, answers = table.compare(
        f"32 targets, {peers.size(X)}",
        partial(LinearRegression().fit, X, Y),
        {
            "intelex": partial(intel.LinearRegression().fit, X, Y),
            "Ridge": partial(linear_model.Ridge(1e-9).fit, X, Y),
        },
    )
    require_agreement(model.coef_, answers["Ridge"].coef_, 1e-8, "Ridge")
    W = model.coef_.T.copy()
    table.compare("their `predict`", partial(model.predict, X), {"`X @ W`": lambda: X @ W})


def _l1_search(table: Table, X: Any, y: Any) -> None:
    search, answers = table.compare(
        f"5 folds x 100 L1 penalties, {peers.size(X)}",
        partial(PenaltySearchCV(l1_penalty="auto").fit, X, y),
        {"`LassoCV`": partial(linear_model.LassoCV().fit, np.asfortranarray(X), y)},
    )
    least = answers["`LassoCV`"].mse_path_.mean(axis=1).min()
    require_agreement(-search.best_score_, least, 0.01, "LassoCV")


def _l2_search(table: Table, X: Any, y: Any) -> None:
    """RidgeCV tries the same candidates in its fastest way, which leaves out one row at a time.

    That takes one factorisation, where `cv=5` would take 500 fits.
    """
    search = PenaltySearchCV(l2_penalty="auto")
    alphas = len(y) * search.fit(X, y).cv_results_["param_l2_penalty"]
    _, answers = table.compare(
        f"5 folds x 100 L2 penalties, {peers.size(X)}",
        partial(search.fit, X, y),
        {
            f"`RidgeCV` by {mode}": partial(linear_model.RidgeCV(alphas, gcv_mode=mode).fit, X, y)
            for mode in ("svd", "eigen")
        },
    )
    for name, theirs in answers.items():  # their folds are not ours, so the penalty may differ
        require_agreement(search.predict(X), theirs.predict(X), 0.01, name)
    require_same_loss(search, X, y)


def _many_folds() -> None:
    X, y = _standardised(5_000, 500)
    tracemalloc.start()
    PenaltySearchCV(cv=1000).fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    print(f"\n1,000 folds of {peers.size(X)} ({X.nbytes / 1e6:.0f} MB) take {peak / 1e6:.0f} MB.")


def require_same_loss(search: PenaltySearchCV, X: Any, y: Any) -> None:
    """On the same folds, Ridge's loss at the chosen penalty must agree up to rounding."""
    losses = []
    for train, test in KFold(5).split(X):
        ridge = linear_model.Ridge(search.best_params_["l2_penalty"] * len(train))
        model = make_pipeline(StandardScaler(), ridge).fit(X[train], y[train])
        losses.append(np.mean((model.predict(X[test]) - y[test]) ** 2))
    require_agreement(-search.best_score_, np.mean(losses), 1e-8, "Ridge on the same folds")
