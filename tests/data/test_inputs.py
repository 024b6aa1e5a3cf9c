"""Every container gives the same model, and everything else a clear error."""

import array
import sys
import tracemalloc

import numpy as np
import pytest
from samples import X4, Y4, bits, noisy_plane

from gdcore import DivergenceError, LinearRegression, NotFittedError, train_mini_batch


def misaligned(values):
    result = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    result[:] = values
    return result


LAYOUTS = {
    "list": np.ndarray.tolist,
    "tuple of arrays": tuple,
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "rows reversed": lambda a: a[::-1].copy()[::-1],
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "misaligned": misaligned,
    "misaligned float32": lambda a: misaligned(a.astype("f4")),
    "fortran float32": lambda a: np.asfortranarray(a, "f4"),
    "nothing masked": np.ma.array,
    **{code: lambda a, code=code: a.astype(code) for code in ["f2", "g", ">f8", "u1", "i8", "O"]},
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("n_features", [1, 11, 27])
def test_layouts_change_no_bit(kernel, layout, n_features):
    rng = np.random.default_rng(0)
    X, y, w = (rng.integers(1, 99, shape).astype(float) for shape in [(261, n_features), 261, 261])
    expected = LinearRegression().fit(X, y, w)
    model = LinearRegression().fit(layout(X), layout(y), layout(w))
    assert bits(model) == bits(expected)
    assert model.predict(layout(X)).tolist() == [expected.predict(row) for row in X]
    assert model.predict(layout(X[3])) == expected.predict(X[3])
    line = train_mini_batch(X[:, 0], y, 7, 1e-5, 3)
    assert train_mini_batch(layout(X[:, 0].copy()), layout(y), 7, 1e-5, 3) == line


def test_array_module_and_booleans():
    model = LinearRegression().fit(np.array([[True], [False]]), array.array("i", [5, 3]))
    assert model.predict(array.array("d", [2])) == pytest.approx(7)


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "F"), ("i4", "C")])
def test_large_arrays_are_not_copied_or_changed(dtype, order):
    X, y = noisy_plane(400_000, 20)
    X = np.asarray(100 * X, dtype, order=order)
    original = X.copy()
    tracemalloc.start()
    LinearRegression(n_threads=2).fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert np.array_equal(X, original)


def test_wide_data_builds_no_square():
    X, y = noisy_plane(20, 6000)
    tracemalloc.start()
    LinearRegression().fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * X.nbytes


@pytest.mark.skipif(sys.platform == "win32", reason="needs a sparse file")
def test_offsets_past_two_gigabytes(tmp_path):
    X = np.memmap(tmp_path / "X", "f8", "w+", shape=(4, 2**28))[:, :2]
    X[:, :1] = X4
    assert LinearRegression().fit(X, Y4).predict(X) == pytest.approx(Y4)


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        ([[1, 2], [3, np.nan]], [1, 2], None, "X has NaN .* row 1, column 1"),
        ([[1], [None]], [1, 2], None, "X has NaN .* row 1, column 0"),
        ([[1], [np.inf]], [1, 2], [1, 0], "X has infinity at row 1, column 0"),
        (X4, [1, 2, -np.inf, 4], None, "y has infinity at row 2"),
        (X4, np.ma.array(Y4, mask=[0, 1, 0, 0]), None, "y has a masked value at row 1"),
        (list(np.ma.masked_equal(X4, 3)), Y4, None, "X has a masked value at row 2, column 0"),
        ([[1], ["2"]], [1, 2], None, "X has '2' at row 1, column 0"),
        (X4.astype(str), Y4, None, "text"),
        (X4.astype("M8[s]"), Y4, None, "dates"),
        (X4 + 0j, Y4, None, "Complex"),
        ([[1], [10**400]], [1, 2], None, "row 1, column 0"),
        ([[1, 2], [3]], [1, 2], None, "ragged: row 1"),
        (np.empty((0, 1)), [], None, "no rows"),
        ([], [], None, "empty"),
        ([[], []], [1, 2], None, "0 feature"),
        (Y4, Y4, None, "2-D"),
        (None, Y4, None, "sequence"),
        (X4, Y4[:3], None, "X has 4 rows, y has 3"),
        (X4, np.ones((4, 2, 2)), None, "shape"),
        (X4, 1e200 * Y4, None, "y is too large"),
        (1e-320 * X4, Y4, None, "Column 0 of X is too large or too small"),
        (1e200 * X4, 1e-200 * Y4, None, "differ too much in scale"),
        (X4, Y4, [1, -1, 1, 1], "negative: it is -1.0 at row 1"),
        (X4, Y4, [1, 1, np.nan, 1], "nan at row 2"),
        (X4, Y4, [0, 0, 0, 0], "weights are zero"),
        (X4, Y4, [1e308] * 4, "sum overflows"),
        (X4, Y4, [1, 1], "sample_weight has 2"),
    ],
)
def test_bad_data_leaves_the_model_whole(X, y, weights, message):
    model = LinearRegression().fit(X4, Y4)
    before = bits(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y, weights)
    assert bits(model) == before


def test_divergence_leaves_the_model_whole():
    model = LinearRegression().fit(X4, Y4)
    with pytest.raises(DivergenceError):
        model.set_params(learning_rate=5).fit(X4, -Y4)
    assert model.predict([5]) == pytest.approx(11)


def test_the_first_bad_row_is_named_whichever_thread_finds_it():
    X, y = noisy_plane(300_000, 5)
    X[200_001:, 3] = np.nan
    with pytest.raises(ValueError, match="row 200001, column 3"):
        LinearRegression(n_threads=4).fit(X, y)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "learning_rate": [0, -1, np.inf, np.nan, "0.1", True, 10**400],
        "max_iterations": [-1, 2.5, True],
        "tolerance": [-1, np.nan],
        "l1_penalty": [-1, np.inf],
        "l2_penalty": [-1, None],
        "positive": [1],
        "fit_intercept": [None],
        "standardize": ["yes"],
        "batch_size": [0, 1.5],
        "shuffle": [1],
        "random_state": [-1, "seed"],
        "n_threads": [0, 1.0],
        "progress": ["no"],
    }.items(),
)
def test_bad_settings(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            LinearRegression(**{name: value}).fit(X4, Y4)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ([5, 6], r"one row of 2 features.*pass \[\[x1\], \[x2\]"),
        ([[1, 2]], "2 features"),
        ({"a": 1}, "without column names"),
        (5, "shape"),
        ([np.nan], "NaN"),
        (np.array([np.inf]), "infinity"),
        (np.ma.array([1.0], mask=True), "masked"),
        (np.array([1], "M8[s]"), "dates"),
        ([[1]] * 20 + [[1e308]] + [[1]] * 20, "row 20: the prediction overflows"),
    ],
)
def test_bad_queries(query, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LinearRegression().fit(X4, Y4).predict(query)


def test_unfitted():
    model = LinearRegression()
    for use in lambda: model.predict([1]), model.loss_history, lambda: model.coef_:
        with pytest.raises(NotFittedError):
            use()


@pytest.mark.parametrize("layout", [np.asfortranarray, LAYOUTS["fortran float32"], np.asarray])
@pytest.mark.parametrize("n_features", [3, 19, 75, 1030])
def test_long_runs_of_predictions(kernel, layout, n_features):
    X, y = noisy_plane(2 * 4096 + 5 if n_features < 100 else 77, n_features)
    X = X.astype("f4").astype("f8")
    model = LinearRegression().fit(X, y)
    assert model.predict(layout(X)).tolist() == [model.predict(row) for row in X]
