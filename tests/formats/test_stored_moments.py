"""Saved moments, and pickles of everything."""

import io
import json
import math
import os
import pickle
import zipfile
from decimal import Decimal
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from samples import X4, Y4, bits, noisy_plane

from gdcore import LinearRegression, Moments, PenaltySearchCV

FILES = Path(__file__).parents[1] / "files"


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "gdcore"
        assert not name.startswith("_")
        return super().find_class(module, name)


def test_round_trips_are_exact(tmp_path):
    X, y = noisy_plane(50, 3)
    rows = {"größe": 1.7e9 + X[:, 0], "b": X[:, 1].astype("f4"), "p": y, "q": X[:, 2]}
    for moments in Moments.from_rows(rows, ["p", "q"], np.arange(50)), Moments.from_rows([], []):
        moments.save(tmp_path / "day")
        for copy in (
            Moments.load(tmp_path / "day"),
            PublicOnly(io.BytesIO(pickle.dumps(moments))).load(),
        ):
            assert pickle.dumps(copy) == pickle.dumps(moments)
    assert [path.name for path in tmp_path.iterdir()] == ["day"]


@pytest.mark.parametrize("estimator", [LinearRegression(), PenaltySearchCV(cv=2)])
def test_pickles_name_only_public_classes(estimator):
    copy = PublicOnly(io.BytesIO(pickle.dumps(estimator.fit(X4, Y4)))).load()
    assert copy.predict([5]) == estimator.predict([5])


def test_the_first_versions_still_load():
    """A category and a number, whose fit is a 1, b 5, c 9 and a slope of 2."""
    model = pickle.loads((FILES / "model-v2.pickle").read_bytes())
    for each in (
        model,
        LinearRegression.load(FILES / "model-v2.json"),
        LinearRegression().fit_moments(Moments.load(FILES / "moments-v1.npz")),
    ):
        assert each.predict({"c": list("abc"), "x": [0, 0, 1]}) == pytest.approx([1, 5, 11])
    assert bits(LinearRegression().fit_moments(model.moments_))[0] == pytest.approx(bits(model)[0])


def test_a_pickle_without_a_newer_setting():
    state = LinearRegression().fit(X4, Y4).__getstate__()
    del state["shuffle"], state["_fit"]["model"]["settings"]["shuffle"]
    model = LinearRegression.__new__(LinearRegression)
    model.__setstate__(state)
    assert model.partial_fit(X4, Y4).shuffle is False


def test_damaged_foreign_and_newer_files(tmp_path):
    Moments.from_rows(*noisy_plane(20, 30)).save(tmp_path / "good")
    good = (tmp_path / "good").read_bytes()
    arrays = dict(np.load(tmp_path / "good"))

    def archive(**changes):
        np.savez(file := io.BytesIO(), **arrays | changes)
        return file.getvalue()

    def with_header(**changes):
        return archive(header=json.dumps(json.loads(str(arrays["header"])) | changes))

    for content, message in (
        (b"", "damaged"),
        (good[:-30], "damaged"),
        (good[:-900] + bytes([good[-900] ^ 1]) + good[-899:], "damaged"),
        (pickle.dumps(1), "not gdcore's moments"),
        (archive(mean=np.array([print], dtype=object)), "allow_pickle=False"),
        (archive(correlations=np.ones(3)), "damaged"),
        (archive(correlations=np.ones(0)), "damaged"),
        (archive(correlations=5 * arrays["correlations"]), "between -1 and 1"),
        (archive(correlations=-5 * arrays["correlations"]), "between -1 and 1"),
        (with_header(total_weight=math.inf), "total_weight must be finite"),
        (with_header(scaled=True), "scaled must be"),
        (with_header(lone_target=1), "lone_target must be"),
        (with_header(level_orders={"c": []}), "must name category columns"),
        (with_header(n_weighted=21), "must not exceed n_samples"),
        (archive(std=-arrays["std"]), "negative"),
        (with_header(version=9), "newer"),
    ):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(ValueError, match=f"Cannot load .*{message}"):
            Moments.load(tmp_path / "bad")


def test_every_flipped_bit_in_an_entrys_own_header_is_caught(tmp_path):
    """The entry is longer than what zipfile reads ahead, so a short read skips its checksum."""
    Moments.from_rows(*noisy_plane(60, 50)).save(tmp_path / "good")
    good = (tmp_path / "good").read_bytes()
    start = good.rindex(b"\x93NUMPY")
    for at, bit in product(range(start, start + 72), range(8)):
        (tmp_path / "bad").write_bytes(good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            Moments.load(tmp_path / "bad")


def test_a_declared_shape_is_not_allocated(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**14,)}
    with zipfile.ZipFile(tmp_path / "bad", "w") as archive, archive.open("mean.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(entry, header)
    with pytest.raises(ValueError, match=r"damaged.*declares the shape"):
        Moments.load(tmp_path / "bad")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("saved", [LinearRegression().fit(X4, Y4), Moments.from_rows(X4, Y4)])
def test_a_pipe_is_written_to_and_not_replaced(tmp_path, saved):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        saved.save(pipe)  # which fits in the pipe's buffer
        (tmp_path / "copy").write_bytes(reader.read())
    assert pipe.is_fifo()
    saved.save(tmp_path / "file")
    copy, expected = (pickle.dumps(saved.load(tmp_path / name)) for name in ("copy", "file"))
    assert copy == expected


def test_pickles_of_the_first_moments_format():
    rows = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 1, 3, 2, 6, 9]}
    moments = pickle.loads((FILES / "moments-v1.pickle").read_bytes())
    assert (moments.n_samples, moments.total_weight, moments.feature_names) == (6, 9, ("x",))
    total = LinearRegression().fit_moments(moments + Moments.from_rows(rows, "y"))
    assert total.coef_ == pytest.approx(LinearRegression().fit(rows, "y", [2, 3] * 3).coef_)

    search = pickle.loads((FILES / "search-v1.pickle").read_bytes())
    assert search.best_params_ == {"l2_penalty": 0.1}
    assert search.cv_results_["mean_test_score"] == pytest.approx([-7.4384669, -9.7694377])
    assert search.predict([6]) == pytest.approx(8.8636364)
    assert search.best_estimator_.partial_fit(rows, "y").moments_.n_samples == 12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_respelled", [False, True])
def test_levels_of_the_first_formats_still_match(is_respelled):
    """Each column's second level adds 1, 2, 4, 8 or 16. Those formats kept only their text."""
    pd = pytest.importorskip("pandas")
    when = pd.to_datetime(["2020-01-01 01:00+01:00", "2020-01-02 01:00+01:00"])
    wait = pd.to_timedelta(["2h", "26h"])
    columns = {
        "band": pd.cut([1, 7], [0 if is_respelled else 0.0, 5, 10]),
        "when": when.tz_convert("UTC") if is_respelled else when,
        "price": list(map(Decimal, ["1.5", "2"] if is_respelled else ["1.50", "2.00"])),
        "wait": wait.to_pytimedelta().tolist() if is_respelled else wait,
        "text": ["1.1", "1.10"],
    }
    moments = Moments.load(FILES / "levels-moments-v1.npz")
    later = Moments.from_rows({name: pd.Categorical(columns[name]) for name in columns}, [0, 31])
    loaded = LinearRegression.load(FILES / "levels-model-v2.json")
    assert loaded.feature_names_out_[[0, 4]].tolist() == ["band=(0.0, 5.0]", "price=1.50"]
    for model in (
        loaded,
        LinearRegression().fit_moments(moments + later),
        LinearRegression().fit_moments(later + moments),
        LinearRegression().fit_moments(moments).partial_fit(columns, [0, 31]),
    ):
        assert len(model.coef_) == 10
        assert model.predict(columns) == pytest.approx([0, 31], abs=1e-9)


def test_equal_levels_that_were_fitted_apart_stay_apart():
    """Earlier formats may hold two spellings of one value, each with rows of its own."""
    pd = pytest.importorskip("pandas")
    apart = Moments.from_rows({"c": pd.Categorical(["1.5", "1.50"])}, [1, 5])
    later = Moments.from_rows({"c": pd.Categorical([Decimal("1.50")])}, [7])
    for total in apart + later, later + apart:
        model = LinearRegression().fit_moments(total)
        assert model.predict({"c": ["1.5", "1.50"]}) == pytest.approx([1, 6])


def test_model_format_3_and_moments_format_2():
    """Least squares on six rows of a category, declared as c, b, a, and a number."""
    pytest.importorskip("scipy")
    rows = {"c": list("abcabc"), "x": [0, 1, 2, 3, 4, 6], "y": [1, 7.5, 13, 7, 12.5, 21]}
    design = np.c_[np.tile(np.eye(3), (2, 1)), rows["x"]]
    expected = design @ np.linalg.lstsq(design, rows["y"], rcond=None)[0]
    model, moments, search = pickle.loads((FILES / "formats-v3-v2.pickle").read_bytes())
    loaded = Moments.load(FILES / "moments-v2.npz")
    refitted = [LinearRegression().fit_moments(each) for each in (moments, loaded)]
    for each in model, search, LinearRegression.load(FILES / "model-v3.json"), *refitted:
        assert each.predict(rows) == pytest.approx(expected)
    for each in model, *refitted:
        assert (each.summary().terms, each.summary().target) == (
            ("intercept", "c=b", "c=a", "x"),
            "y",
        )
    assert loaded.total_weight == moments.total_weight == 12
