"""`regress` equals statsmodels on explicit indicators."""

import pickle
import re

import numpy as np
import pytest
import textbook
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import noisy_plane

from gdcore import CollinearityWarning, LinearRegression, regress

sm, pd, pl, pa = map(pytest.importorskip, ["statsmodels.api", "pandas", "polars", "pyarrow"])

ROWS = {
    "x": [1, 2, 4, 7, 3, 5, 6, 9],
    "y": [2, 1, 5, 9, 4, 3, 8, 15],
    "g": [0, 0, 0, 1, 1, 2, 2, 2],
}
X, Y, G, W = np.c_[ROWS["x"]], ROWS["y"], ROWS["g"], [1, 2, 1, 3, 1, 1, 4, 2]
CONTAINERS = [
    dict,
    pd.DataFrame,
    pl.DataFrame,
    pa.table,
    lambda d: pd.DataFrame(d).convert_dtypes(),
]


def near(value):
    return pytest.approx(value, abs=1e-6)


def panel(n=120, seed=0):
    rng = np.random.default_rng(seed)
    keys = {
        name: rng.permutation(np.arange(n) % k) for name, k in zip("fgh", (17, 9, 4), strict=True)
    }
    X, y = noisy_plane(n, 2, seed)
    y = y * (1 + keys["h"]) + keys["f"]
    frame = pd.DataFrame({"a": X[:, 0] + keys["g"], "b": X[:, 1], "y": y} | keys)
    return frame.assign(w=rng.uniform(0.2, 5, n), t=rng.choice(["p", "q", "r"], n))


def options(errors, frame):
    """Return gdcore's arguments for a kind of errors, and statsmodels'."""
    if errors == "HAC":
        kind = {"cov_type": "HAC", "cov_kwds": {"maxlags": 3, "use_correction": True}}
        return {"errors": "HAC", "lags": 3}, kind
    if errors == "cluster":
        return {"cluster": "g"}, {"cov_type": "cluster", "cov_kwds": {"groups": frame.g}}
    return {"errors": errors}, {"cov_type": errors.replace("classical", "nonrobust")}


def check(summary, design, frame, weights, kind):
    roots = np.sqrt(weights)  # statsmodels' own WLS leaves the weights out of the leverage
    theirs = sm.OLS(frame.y * roots, design.mul(roots, axis=0)).fit(use_t=True, **kind)
    terms = list(summary.terms)
    assert_allclose(summary.estimate, theirs.params[terms], rtol=1e-8)
    assert_allclose(summary.covariance, theirs.cov_params().loc[terms, terms], rtol=1e-7)
    assert_allclose(summary.std_error, theirs.bse[terms], rtol=1e-8)
    assert_allclose(summary.p_value, theirs.pvalues[terms], rtol=1e-6)
    assert_allclose(summary.lower, theirs.conf_int()[0][terms], rtol=1e-7)
    assert_allclose(summary.residuals * roots, theirs.resid, atol=1e-9)
    assert summary.df_residual == theirs.df_resid
    return theirs


@given(
    st.sampled_from(["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "cluster"]),
    st.sampled_from([[], [], ["f"], ["h", "f"], ["f", "h", "k"]]),
    st.sampled_from([["a"], ["a", "b"], ["t", "b"]]),
    st.booleans(), st.booleans(), st.integers(0, 99),
)  # fmt: skip
def test_any_form(errors, absorb, features, is_weighted, fit_intercept, seed):
    frame = panel(seed=seed).assign(k=np.arange(120) // 20)
    absorb = [] if errors in ("HC2", "HC3") else absorb
    ours, kind = options(errors, frame)
    summary = regress(
        frame, "y", "w" if is_weighted else None, features=features, absorb=absorb or None,
        fit_intercept=fit_intercept, **ours,
    )  # fmt: skip
    design = pd.get_dummies(frame[features], prefix_sep="=", dtype=float).assign(intercept=1.0)
    design = design[list(summary.terms)]
    for k, name in enumerate(absorb):
        design = design.join(pd.get_dummies(frame[name], name, drop_first=k > 0, dtype=float))
    weights = frame.w if is_weighted else np.ones(len(frame))
    theirs = check(summary, design, frame, weights, kind)

    slopes = [term for term in summary.terms if term != "intercept"]
    rows = (design.columns.to_numpy() == np.c_[slopes]) * 1.0
    wald, expected = summary.test(*slopes, equals=0.5), theirs.f_test((rows, [0.5] * len(rows)))
    assert_allclose(wald[:2], [expected.fvalue, expected.pvalue], rtol=1e-6)
    assert wald.df == (expected.df_num, expected.df_denom)
    if "t=p" in slopes:  # the levels stand in for the intercept
        rows = np.vstack([rows[1:3] - rows[0], rows[3:]])
    expected = theirs.f_test(rows)
    assert_allclose([summary.f_value, summary.f_p_value], [expected.fvalue, expected.pvalue], 1e-6)
    assert_allclose(summary.r_squared, sm.WLS(frame.y, design, weights).fit().rsquared)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [("HC0", 0.205048), ("HC1", 0.236769), ("HC2", 0.262585), ("HC3", 0.338984)],
)
@pytest.mark.parametrize("scale", [1, 1e-150, 1e150])
def test_weighted_robust_errors(errors, expected, scale):
    summary = regress(X * scale, Y, np.multiply(W, scale), errors=errors)
    assert summary.std_error[1] * scale == near(expected)


def test_a_row_that_fits_itself():
    assert regress(np.c_[X, np.eye(8)[0]], Y, errors="HC3").std_error[1] == near(0.422347)


def test_hac():
    assert regress(X, Y, errors="HAC", lags=2).std_error[1] == near(0.257001)
    assert_allclose(regress(X, Y, errors="HAC", lags=0).lower, regress(X, Y, errors="HC1").lower)


def test_a_dropped_row_leaves_a_gap_in_time():
    x, y = np.insert(X * 1.0, [3, 3], np.nan, axis=0), np.insert(Y, [3, 3], 0)
    summary = regress(x, y, errors="HAC", lags=2)
    design = np.c_[np.ones(10), x]
    scores, bread = (
        np.nan_to_num(design.T * summary.residuals),
        np.linalg.inv(np.c_[[1] * 8, X].T @ np.c_[[1] * 8, X]),
    )
    bartlett = np.maximum(1 - np.abs(np.arange(10) - np.c_[:10]) / 3, 0)
    assert_allclose(summary.covariance, bread @ scores @ bartlett @ scores.T @ bread * 8 / 6)


def test_two_way_clusters():
    frame = panel()
    summary, design = (
        regress(frame[[*"abyfg"]], "y", cluster=["f", "g"]),
        sm.add_constant(frame[["a", "b"]]),
    )
    kind = {"groups": frame[["f", "g"]].to_numpy(), "use_correction": False}
    theirs = sm.OLS(frame.y, design).fit(cov_type="cluster", cov_kwds=kind).cov_params()
    assert_allclose(summary.covariance, theirs * 9 / 8 * 119 / 117)
    assert summary.test("a").df == (1, 8)
    assert "clustered by f (17 clusters) and g (9 clusters)" in str(summary)


@pytest.mark.parametrize("errors", ["HC3", "HAC", "cluster"])
@pytest.mark.parametrize("make", ["csr", "blocks", "remeasured"])
def test_other_routes(monkeypatch, errors, make):
    frame = panel()
    data, (ours, _) = (
        pd.get_dummies(frame[["a", "b", "t"]], drop_first=True, dtype=float),
        options(errors, frame),
    )
    ours |= {"cluster": frame.g} if "cluster" in ours else {}
    expected = regress(data, frame.y, frame.w, **ours)
    if make == "csr":
        data = pytest.importorskip("scipy.sparse").csr_array(data)
    else:
        for module in "sandwich", "basis":
            monkeypatch.setattr(f"gdcore._inference.{module}.MOST_VALUES_HELD", 30)
    if make == "remeasured":
        monkeypatch.setattr("gdcore._inference.inference.WANTED_ACCURACY", 0)
    assert_allclose(regress(data, frame.y, frame.w, **ours).covariance, expected.covariance)


@pytest.mark.parametrize("degree", [2, 3, 4])
@pytest.mark.parametrize("errors", ["classical", "HC3", "HAC", "cluster"])
@pytest.mark.filterwarnings("ignore::gdcore.CollinearityWarning")
def test_raw_powers_of_a_year(degree, errors):
    frame = panel().assign(year=1980.0 + np.arange(120) % 40)
    powers = {f"p{k}": k for k in range(1, degree + 1)}
    raw, centred = (
        regress(
            frame.assign(**{name: (frame.year - origin) ** k for name, k in powers.items()}), "y",
            features=["t", "a", *powers], **options(errors, frame)[0],
        )
        for origin in (0, 2000)
    )  # fmt: skip
    same, tolerance = [1, 2, 3, -1], 10.0 ** (2.5 * degree - 15)
    assert raw.rank == centred.rank
    assert_allclose(raw.std_error[same], centred.std_error[same], rtol=tolerance)
    assert_allclose(raw.test(*powers).f_value, centred.test(*powers).f_value, rtol=10 * tolerance)
    assert_allclose(raw.f_value, centred.f_value, rtol=10 * tolerance)


def test_a_summary_points_to_regress():
    t, y = np.c_[2015.0:2024] ** [1, 2, 3], [-9, 0, 3, 4, 1, -1, -3, 3, 9]
    with pytest.warns(CollinearityWarning), pytest.raises(ValueError, match="Use `regress`"):
        LinearRegression().fit(t, y).summary()
    with pytest.warns(CollinearityWarning):
        summary = regress(t, y)
    assert summary.r_squared == near(0.971198)
    assert_allclose(
        summary.estimate[1:], np.array(textbook.exact_optimum(t, y, [1] * 9)[:3], float), 1e-6
    )


@pytest.mark.parametrize("contain", CONTAINERS)
def test_a_table_as_it_comes(contain):
    gaps = {
        "x": [None, 1.0, 1.0, 1.0, 1.0],
        "y": [1, None, 1, 1, 1],
        "g": ["z", "z", None, "z", "z"],
        "w": [1, 1, 1, None, 0],
    }
    clean = ROWS | {"g": ["abc"[g] for g in G], "w": W}
    table = contain({name: gaps[name] + clean[name] for name in gaps} | {"unused": [None] * 13})
    for arguments in {"features": ["x", "g"]}, {"features": "x", "absorb": "g", "cluster": "g"}:
        summary, expected = (
            regress(table, "y", "w", **arguments),
            regress(clean, "y", "w", **arguments),
        )
        assert (summary.n_samples, summary.n_dropped, summary.target) == (8, 4, "y")
        assert summary.terms == expected.terms
        assert_allclose(summary.std_error, expected.std_error)
        assert_allclose(summary.residuals, [*[np.nan] * 5, *expected.residuals], atol=1e-12)
        assert "Rows dropped: 4 with a missing value" in str(summary)


@pytest.mark.parametrize("contain", [np.array, pd.DataFrame, np.ndarray.tolist, "csr"])
def test_gaps_in_a_matrix(contain):
    if contain == "csr":
        contain = pytest.importorskip("scipy.sparse").csr_array
    gappy = np.vstack([[np.nan], X, [1]])
    summary = regress(contain(gappy), [0, *Y, np.nan])
    assert_allclose(summary.std_error, regress(X, Y).std_error)
    assert summary.terms[1] == ("0" if contain is pd.DataFrame else "x0")
    gappy[5] = np.inf
    with pytest.raises(ValueError, match="infinity at row 5"):
        regress(contain(gappy), [0, *Y, np.nan])


@pytest.mark.parametrize(
    "keys",
    [
        np.array(G),
        np.array(G) * 0.5 - 0.5,
        np.array(G) + 2**60,
        np.array(G).astype("M8[D]"),
        np.array(G).astype(str),
        [str(g) for g in G],
        [(g, "a") for g in G],
        [np.array(G)],
        np.c_[G],
        pd.Series(G).astype("category"),
        pd.Series(pd.to_datetime(G, utc=True)),
        pd.Series(pd.PeriodIndex.from_ordinals(G, freq="M")),
        pl.Series(G).cast(pl.Date),
        pl.Series(G).cast(pl.Time),
        pl.Series(G).cast(pl.String),
        pl.Series(G).cast(pl.Decimal(5, 1)),
        pa.array(G),
    ],
)
def test_keys_of_any_type(keys):
    assert regress(X, Y, absorb=keys, cluster=keys).std_error[0] == near(0.642973)


@pytest.mark.parametrize("contain", CONTAINERS)
@pytest.mark.parametrize("odd", ["?", "$4", "4%", "4,5"])
def test_text_that_is_mostly_numbers(contain, odd):
    with pytest.raises(TypeError, match=re.escape(f"'x' of X is text, as in {odd!r}")):
        regress(contain(ROWS | {"x": [*"1237569", odd]}), "y")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"errors": "robust"}, "errors must be one of"),
        ({"errors": "HAC"}, "go together"),
        ({"lags": 2}, "go together"),
        ({"errors": "HAC", "lags": 8}, "under the 8 rows"),
        ({"errors": "HAC", "lags": -1}, "at least 0"),
        ({"errors": "HC1", "cluster": "g"}, "Leave errors unset"),
        ({"errors": "HC3", "absorb": "g"}, "leverage"),
        ({"cluster": [0] * 8}, "at least 2 clusters"),
        ({"cluster": np.c_[G, G, G]}, "one or two"),
        ({"cluster": G[:5]}, "one value per row"),
        ({"cluster": "h"}, "'h', which X lacks"),
        ({"features": ["x", "h"]}, "'h', which X lacks"),
        ({"features": ["x", "y"]}, "includes the target"),
        ({"absorb": "x"}, "8 alone in a group"),
        ({"cluster": pd.Series(G, range(1, 9))}, "other index labels"),
        ({"sample_weight": [-1] * 8}, "not negative"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        regress(pd.DataFrame(ROWS), "y", **arguments)


def test_redundant_restrictions_count_once():
    summary = regress(ROWS | {"g": ["abc"[g] for g in G]}, "y")
    pairs = [{f"g={a}": 1, f"g={b}": -1} for a, b in ("ab", "ac", "bc")]
    for test in summary.test(*pairs), summary.test("g"), summary.test("g", "g=c"):
        assert test == (near(0.310200), near(0.749481), (2, 4))
    assert summary.test("x", {"x": 2}, equals=[1, 2]).f_value == near(
        summary.test("x", equals=1).f_value
    )
    assert pickle.loads(pickle.dumps(summary)).test("g") == summary.test("g")
    assert str(summary).endswith("Classical errors; 8 rows of y\nBase levels: g=a")
    for restrictions, equals, message in [
        (["x", "x"], [0, 1], "contradict"),
        ([{"x": 0}], 0, "restrict nothing"),
        (["z"], 0, "not one of the terms"),
        ([], 0, "at least one"),
        (["x"], [0, 1], "one for each"),
        ([{"x": np.nan}], 0, "finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            summary.test(*restrictions, equals=equals)


def test_only_what_is_estimable_can_be_tested():
    summary = LinearRegression().fit(np.c_[X, 2 * X], Y).summary()
    assert summary.test({"x0": 1, "x1": 2}).f_value == near(summary.f_value)
    assert np.isnan(summary.covariance).tolist() == [[False, True, True], *[[True] * 3] * 2]
    with pytest.raises(ValueError, match="does not determine"):
        summary.test("x0")


def test_too_few_clusters_for_a_joint_test():
    summary = regress(np.c_[X, X**2], Y, cluster=[0] * 4 + [1] * 4)
    assert np.isnan([summary.f_value, summary.f_p_value]).all()
    assert "No F: the clusters are too few to test 2 restrictions" in str(summary)
    with pytest.raises(ValueError, match="too few to test"):
        summary.test("x0", "x1")


def test_a_term_that_clusters_leave_no_variance():
    with pytest.warns(UserWarning, match="no positive variance for 'intercept', 'g=b'"):
        summary = regress({"g": list("aabbcccc")}, Y, cluster=list("pprrsstt"))
    assert np.isnan(summary.std_error).tolist() == [True, True, False]


def test_intervals_for_weighted_rows():
    model = LinearRegression().fit({"x": ROWS["x"]}, Y, W)
    for new, weight in ([5], 0.5), ([[5]], [0.5]), ({"x": 5, "w": 0.5}, "w"):
        bounds = model.predict_interval(new, sample_weight=weight)
        assert bounds.ravel() == near([-1.026929, 13.901929])
    assert model.predict_interval([5], sample_weight=0).tolist() == [-np.inf, np.inf]
    with pytest.raises(ValueError, match="not negative"):
        model.predict_interval([5], sample_weight=-1)


def test_a_long_table_is_cut():
    summary = regress(*noisy_plane(200, 100))
    assert "81 more rows" in str(summary)
    assert len(summary.to_dict()["term"]) == 101


@pytest.mark.parametrize("ratio", [1e5, 1e9])
@pytest.mark.parametrize("arguments", [{"errors": "HC0"}, {"errors": "HC2"}, {"cluster": "row"}])
@pytest.mark.parametrize("contain", [dict, pl.LazyFrame])
def test_groups_whose_noise_differs_widely(ratio, arguments, contain):
    quiet, loud = np.random.default_rng(0).standard_normal((2, 50))
    rows = {"g": ["a"] * 50 + ["b"] * 50, "y": np.r_[quiet, ratio * loud], "row": np.arange(100)}
    factor = {"HC0": 1, "HC2": 50 / 49, "row": 100 / 98}[next(iter(arguments.values()))]
    summary = regress(contain(rows), "y", features="g", **arguments)
    assert_allclose(summary.std_error[0] ** 2, factor * quiet.var() / 50, rtol=1e-8)


def test_keys_in_a_list_have_their_labels_checked():
    frame = panel()
    with pytest.raises(ValueError, match="other index labels"):
        regress(frame, "y", features="a", cluster=[frame.f[::-1], frame.g])
    with pytest.raises(TypeError, match="names or arrays"):
        regress(frame, "y", features="a", absorb=["f", frame.g])
    assert "f (17 levels), g (9" in str(
        regress(frame, "y", features="a", absorb=frame.columns[3:5])
    )


@pytest.mark.parametrize("contain", CONTAINERS)
def test_an_empty_cell_is_missing(contain):
    assert regress(contain(ROWS | {"g": ["", *"aabbbb", None]}), "y").n_dropped == 2


def test_matrices_of_text_and_masks():
    assert regress(np.array([ROWS["x"], [*"aaabbccc"]], object).T, Y).terms[-1] == "x1=c"
    assert regress(np.ma.masked_equal(X, 7), Y).n_dropped == 1


def test_nothing_to_estimate():
    assert np.isnan(regress(0 * X, Y, fit_intercept=False, errors="HC3").std_error).all()
    with pytest.raises(ValueError, match="restrict nothing"):
        regress(ROWS | {"g": ["a"] * 8}, "y").test("g")
    with pytest.raises(ValueError, match="nothing to fit"):
        regress(pd.DataFrame(ROWS)[:0], "y", absorb="g")
    with pytest.raises(ValueError, match="10,001 levels in column 'id'"):
        regress({"id": [f"n{k}" for k in range(10_001)]}, range(10_001))
