import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import noisy_plane

from gdcore import regress

pytest.importorskip("scipy")

X, Y = np.c_[[1.0, 2, 4, 7, 3, 5, 6, 9]], [2, 1, 5, 9, 4, 3, 8, 15]
G, B = [0, 0, 0, 1, 1, 2, 2, 2], [0, 0, 1, 1, 2, 2, 2, 3]


def near(value):
    return pytest.approx(value, abs=1e-6)


def indicators(*factors):
    return np.hstack([np.c_[keys] == np.unique(keys) for keys in factors])


def chain(n_firms, seed=0):
    """Each worker joins one firm to the next, so the graph is as weakly connected as can be."""
    worker = np.arange(n_firms - 1).repeat(4)
    return np.random.default_rng(seed), worker, worker + np.tile([0, 0, 1, 1], n_firms - 1)


@pytest.mark.parametrize("alone", [0, 2])
def test_nested_effects_and_groups_of_one(alone):
    keys = G + [3, 4][:alone]
    summary = regress(
        np.vstack([X, [[2], [8]]])[: 8 + alone], Y + [7, 1][:alone], absorb=keys, cluster=keys
    )
    assert [*summary.estimate, *summary.std_error, *summary.p_value] == near(
        [1.875, 0.642973, 0.100225]
    )
    assert (summary.n_samples, summary.n_dropped) == (8, alone)
    assert "Absorbed absorb (3 levels)" in str(summary)
    assert summary.within_r_squared == near(1 - np.nansum(summary.residuals**2) / (93 + 5 / 6))


def test_dropping_one_row_may_leave_another_alone():
    a, b = [*G, 2, 7, 7, 8], [0, 1, 0, 1, 0, 1, 0, 1, 5, 5, 6, 6]
    summary = regress(np.vstack([X, X[:4]]), Y + Y[:4], absorb=np.c_[a, b])
    assert summary.n_dropped == 4
    assert_allclose(summary.lower, regress(X, Y, absorb=np.c_[a, b][:8]).lower)


def test_separate_parts():
    summary = regress(X, Y, absorb=np.c_[[0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 2, 3, 2, 3]])
    assert [*summary.estimate, summary.df_residual, *summary.std_error] == near(
        [1.847458, 3, 0.422711]
    )


def test_a_third_factor_that_is_nested():
    rng = np.random.default_rng(0)
    firm, year = rng.integers(0, 12, (2, 200))
    summary = regress(*noisy_plane(200, 1), absorb=[year, firm, firm // 4])
    assert summary.rank == 1 + np.linalg.matrix_rank(indicators(firm, year, firm // 4))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_feature_that_the_effects_explain(dtype):
    explained = np.take([0.1, 0.7, 0.3], G) + np.take([0.2, 0.9, 0.4, 0.6], B)
    summary = regress(np.c_[X, explained].astype(dtype), Y, absorb=np.c_[G, B])
    assert np.isnan(summary.estimate[1])
    assert summary.estimate[0] == near(2)


@pytest.mark.parametrize("n_firms", [5, 300])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_weakly_connected_panels(kernel, n_firms, scale):
    rng, worker, firm = chain(n_firms)
    effects = rng.standard_normal(n_firms)[worker] + np.cumsum(rng.standard_normal(n_firms))[firm]
    x, z, y = rng.standard_normal((3, len(worker)))
    # The third feature is explained, and so is the sum of the last two.
    features = np.c_[x + effects, 1e-3 * z**2 + effects, effects, z, effects - z]
    summary = regress(features * scale, y + x, absorb=[worker, firm])
    design = np.c_[x, 1e-3 * z**2, z, indicators(worker, firm)]
    assert_allclose(summary.estimate[:2] * scale, np.linalg.lstsq(design, y + x, None)[0][:2], 1e-8)
    assert np.isnan(summary.estimate[2:]).all()
    assert summary.rank == np.linalg.matrix_rank(design)


@pytest.mark.parametrize("n_features", [1, 7, 8, 17])
def test_any_width_and_threads(kernel, monkeypatch, n_features):
    monkeypatch.setattr("gdcore._base.tuning.SECONDS_PER_SWEPT_ROW", 1e-4)
    (X, y), rng = noisy_plane(300, n_features), np.random.default_rng(0)
    factors, weights = [rng.permutation(300) % k for k in (5, 40, 11)], rng.uniform(0.1, 9, 300)
    alone, summary = (regress(X, y, weights, absorb=factors, n_threads=n) for n in (1, 2))
    assert alone.to_dict() == summary.to_dict()
    design = np.c_[X, indicators(*factors)] * np.c_[weights**0.5]
    assert_allclose(
        summary.estimate, np.linalg.lstsq(design, y * weights**0.5, None)[0][:n_features], 1e-9
    )


def test_timestamps_keep_their_differences():
    start = 1_700_000_000 * 10**9 + np.c_[G] * 10**12
    assert regress(start + X.astype(int), Y, absorb=G).estimate[0] == pytest.approx(1.875, rel=1e-3)


def test_a_target_of_long_integers_keeps_its_differences():
    y = np.random.default_rng(0).integers(0, 10**7, len(G)) * 10**3 + np.arange(len(G))
    shifted = regress(X, y + 1_700_000_000 * 10**9, absorb=G)
    assert_allclose(shifted.estimate, regress(X, y, absorb=G).estimate, 1e-12)


def test_effects_that_do_not_converge(monkeypatch):
    monkeypatch.setattr("gdcore._fits.effects.MOST_STEPS", 20)
    rng, worker, firm = chain(300)
    with pytest.raises(ValueError, match="did not converge"):
        regress(rng.random((len(firm), 1)), rng.random(len(firm)), absorb=[worker, firm])
