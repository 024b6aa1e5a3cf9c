"""`regress` on Dask and on lazy tables: one pass for the fit, and one for the scores."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import renumbering
from gdcore._base.workers import Workers
from gdcore._chunks.measure import map_reduce
from gdcore._chunks.streams import is_reader
from gdcore._inference.covariance import Errors
from gdcore._inference.estimates import Estimates
from gdcore._inference.regression import (
    LEVERAGE_POWERS,
    MISSING,
    Request,
    annotated,
    clustered,
    fitted,
    robust,
    sandwich,
    with_pairs,
)
from gdcore._inference.sandwich import Scores
from gdcore._inputs.arguments import Rows, names_columns
from gdcore._inputs.columns import keys_of, take, to_array
from gdcore._inputs.kinds import is_stream
from gdcore._inputs.labels import NamedMatrix
from gdcore._inputs.variables import TextCounts, Variables, check_levels, check_text, columns_of
from gdcore._solve.data import Data
from gdcore._tables.dense import DenseTable
from gdcore._tables.keys import Keys
from gdcore._tables.moments import LabelledMoments
from gdcore._tables.schema import Schema
from gdcore._tables.table import MOST_FEATURES, Table

# Both passes read the same rows if their losses agree to this part.
SAME_LOSS = 1e-5


class _Measured(NamedTuple):
    moments: LabelledMoments
    text: TextCounts
    n_missing: int
    target: str | None

    def plus(self, other: "_Measured") -> "_Measured":
        names = {**self.text, **other.text}
        text = {
            name: self.text.get(name, Counter()) + other.text.get(name, Counter()) for name in names
        }
        return _Measured(
            self.moments.plus(other.moments), text, self.n_missing + other.n_missing, self.target
        )


class _Scored(NamedTuple):
    n_rows: int
    loss: float
    sums: Floats  # a middle, or the scores' sums for each cluster, or each pair of them
    clusters: list[Array]  # which those are

    def plus(self, other: "_Scored") -> "_Scored":
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        n_rows, loss = self.n_rows + other.n_rows, self.loss + other.loss
        if not self.clusters:
            return _Scored(n_rows, loss, self.sums + other.sums, [])
        clusters = [
            np.concatenate(pair) for pair in zip(self.clusters, other.clusters, strict=True)
        ]
        keys = with_pairs([keys_of(values, "cluster") for values in clusters])[-1]
        sums = _added(np.concatenate([self.sums, other.sums]), keys)
        return _Scored(n_rows, loss, sums, [values[keys.first_rows] for values in clusters])


def regress_in_chunks(
    rows: Rows, features: Any, cluster: Any, request: Request, workers: Workers
) -> Estimates:
    X, y, sample_weight = rows
    if request.errors == "HAC":
        raise ValueError(
            "HAC errors need the rows in memory, where they have an order. Collect them."
        )
    if cluster is not None and not names_columns(cluster):
        raise TypeError("With Dask or a lazy table, cluster must name columns of X.")
    if request.errors != "classical" and is_stream(X) and is_reader(X):
        raise TypeError(
            "These errors need the rows twice, and a stream gives them once. Pass a lazy table or "
            "a dataset, or collect it."
        )
    columns = None
    if names_columns(features):
        columns = {
            name for each in (features, y, sample_weight, cluster) for name in names_columns(each)
        }
    chunk = partial(_table, features, cluster)

    first = map_reduce(partial(_measure, chunk), _Measured.plus, rows, columns, workers)
    check_text(first.text)
    moments, n_rows, schema = first.moments
    inference = fitted(Data(moments, schema), request.settings, workers)

    def errors_of(scores: Scores) -> Errors:
        score = partial(_score, chunk, schema, scores, LEVERAGE_POWERS.get(request.errors, 0))
        second = map_reduce(score, _Scored.plus, rows, columns, workers)
        loss = inference.model.targets[0].loss
        if second.n_rows != n_rows or not abs(second.loss - loss) <= SAME_LOSS * loss:
            raise _changed()
        if not second.clusters:
            return robust(f"{request.errors} errors", second.sums, inference)
        keys = [keys_of(values, "cluster") for values in second.clusters]
        sums = (_added(second.sums, each) for each in with_pairs(keys))
        names = dict.fromkeys(names_columns(cluster))
        counts = {name: each.n_levels for name, each in zip(names, keys, strict=True)}
        return clustered(
            [scores.middle_of(each, workers) for each in sums], counts, n_rows, inference.rank
        )

    scores = Scores.of(inference)
    errors = sandwich(request, inference, scores, errors_of)
    estimates = replace(inference.estimates(0, request.level, errors), target=first.target)
    return annotated(estimates, {MISSING: first.n_missing}, [])


class _Chunk(NamedTuple):
    variables: Variables
    n_missing: int
    rows: Array  # that are used
    table: Table
    text: TextCounts


def _table(features: Any, cluster: Any, given: Rows, schema: Schema | None) -> _Chunk:
    variables = Variables.of(given, features, cluster=cluster)
    if isinstance(matrix := variables.features, np.ndarray):  # a chunk that drops rows gets names
        variables = variables._replace(features=NamedMatrix(tuple(columns_of(matrix)), matrix))
    rows = variables.usable_rows(is_missing := variables.missing_rows())
    table, text = variables.table(rows, schema)
    used = np.arange(variables.n_rows) if rows is None else rows
    return _Chunk(variables, int(is_missing.sum()), used, table, text)


def _measure(read: Any, given: Rows, workers: Workers) -> _Measured:
    variables, n_missing, rows, table, text = read(given, None)
    if table.schema.n_features > MOST_FEATURES:  # the likely cause comes before the refusal
        check_text(text)
        check_levels(table.schema)
    with renumbering(rows.__getitem__):
        return _Measured(LabelledMoments.of(table, workers), text, n_missing, variables.target)


def _score(
    read: Any, schema: Schema, scores: Scores, power: int, given: Rows, workers: Workers
) -> _Scored:
    variables, _, rows, table, _ = read(given, schema)
    if not len(rows):
        return _Scored(0, 0, np.empty(0), [])
    if table.schema.n_features != schema.n_features:
        raise _changed()
    residuals = scores.residuals(table, workers)
    loss = float((scores.shares(table) * residuals * residuals).sum())
    if not (columns := [take(each, rows) for each in variables.keys["cluster"].values()]):
        return _Scored(len(rows), loss, scores.by_row(table, residuals, power, workers), [])
    keys = with_pairs([keys_of(each, "cluster") for each in columns])[-1]
    sums = scores.sums_by(table, residuals, keys.codes, keys.n_levels, workers)
    return _Scored(
        len(rows), loss, sums, [to_array(take(each, keys.first_rows)) for each in columns]
    )


def _added(sums: Floats, keys: Keys) -> Floats:
    zeros, ones = np.zeros(sums.shape[1]), np.broadcast_to(1.0, len(sums))
    table = DenseTable([sums], Schema(len(zeros)))
    return table.sums_by(keys.codes, keys.n_levels, ones, zeros, Workers(1))[:, :-1]


def _changed() -> ValueError:
    return ValueError(
        "X gave other rows when it was read again. Collect or persist it, so that both passes see "
        "the same."
    )
