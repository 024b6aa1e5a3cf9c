"""LinearRegression: the public estimator."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from threading import RLock
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, overload

from gdcore._api.history import TrainingHistory
from gdcore._api.moments import Moments, unwrap
from gdcore._api.sklearn import Alias, PenaltyName, Regressor, constructor_defaults
from gdcore._api.summary import Summary
from gdcore._base.arrays import Array, Floats
from gdcore._base.errors import warn
from gdcore._base.progress import shown_if
from gdcore._base.settings import Settings, flag, fraction, thread_count
from gdcore._base.workers import Workers
from gdcore._chunks.measure import moments_of, residual_moments_of
from gdcore._display.models import display_model
from gdcore._fits.fit import Fit, fit
from gdcore._fits.scores import r_squared
from gdcore._formats.documents import with_bytes
from gdcore._formats.files import File
from gdcore._formats.models import describe_model, load_model, read_model, save_model
from gdcore._inference.inference import inference_of
from gdcore._inputs.arguments import Explaining, query_table, query_weights, training_table
from gdcore._inputs.kinds import is_dask, is_stream
from gdcore._tables.moments import LabelledMoments
from gdcore._tables.table import Table

if TYPE_CHECKING:
    from numpy.random import Generator, RandomState


_MAKING_A_LOCK = RLock()  # so that two threads cannot each give an estimator its own lock


class _DaskCollection(Protocol):
    def __dask_keys__(self) -> Any: ...


class _Frame(Protocol):
    @property
    def columns(self) -> Iterable[Any]: ...


class LinearRegression(TrainingHistory, Regressor):
    """Linear regression by gradient descent on standardised features.

    From weights and bias of 0, it minimises

        mean((prediction - y)²) + l1_penalty·Σ|weights_| + l2_penalty·Σ weights_²

    With no arguments it reaches the optimum. With the first three it is exactly the textbook.

    Parameters
    ----------
    learning_rate : the fixed step. None picks each step's direction and length from the gradients.
    max_iterations : the most iterations. None runs until converged, for at most 1,000,000.
    tolerance : stop when the loss changes by less. None stops when the gradient is down to
        rounding, whatever the units of X and y.
    l1_penalty, l2_penalty : the strengths of the lasso and the ridge penalties.
    positive : keep the coefficients at 0 or above.
    fit_intercept : if False, features are only divided by their root mean square.
    standardize : if False, the weights are the coefficients, in the data's units.
    batch_size : the rows per step. An iteration is then an epoch. None takes them all at once.
    shuffle, random_state : take each epoch's order from numpy.random.default_rng(random_state).
        Given a Generator or a RandomState, each fit that shuffles draws its seed from that.
    record_weights : keep the weights after every update, for `weight_history` and `plot_path`.
    n_threads : None uses the CPUs that the process may use, within its quota and OMP_NUM_THREADS.
    progress : show a bar over the rows and the iterations.

    >>> model = LinearRegression().fit([[1], [2], [3], [4]], [3, 5, 7, 9])
    >>> round(model.predict([5]), 10)
    11.0
    """

    __module__ = "gdcore"

    _own_lock: RLock | None = None
    penalty = PenaltyName(lambda self, name: bool(getattr(self, name)))

    def __init__(
        self,
        learning_rate: float | None = None,
        max_iterations: int | None = None,
        tolerance: float | None = None,
        *,
        l1_penalty: float = 0.0,
        l2_penalty: float = 0.0,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = True,
        batch_size: int | None = None,
        shuffle: bool = False,
        random_state: int | Generator | RandomState | None = None,
        record_weights: bool = False,
        n_threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iterations = max_iterations
        self.tolerance = tolerance
        self.l1_penalty = l1_penalty
        self.l2_penalty = l2_penalty
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.batch_size = batch_size
        self.shuffle = shuffle
        self.random_state = random_state
        self.record_weights = record_weights
        self.n_threads = n_threads
        self.progress = progress

    # Training

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on X, (n_samples, n_features), and y, forgetting any earlier fit.

        y is (n_samples,) or (n_samples, n_targets). It and the weights may also name columns of X.
        They must if X is a lazy table or a stream, which is read once.
        """
        settings = Settings.of(self)
        rows = X, y, sample_weight
        if is_dask(X) or is_stream(X):
            with Workers.of(settings.for_moments()) as workers:
                moments = moments_of(rows, None, workers)
            return self._train(moments, settings)
        with Explaining(rows):
            return self._train(training_table(*rows), settings)

    def fit_moments(self, moments: Moments | Literal[0]) -> Self:
        """Train on the rows that `moments` stands for, forgetting any earlier fit.

        0 is refused. It is in the signature because type checkers say that `sum` may return it.
        """
        return self._train(unwrap(moments), Settings.of(self).for_moments())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows and train again from 0, leaving the model as `fit` on all rows so far would."""
        settings, state = Settings.of(self).for_moments(), self._state_with_moments()
        with Workers.of(settings) as workers:
            schema = state.model.schema if state else None
            moments = moments_of((X, y, sample_weight), schema, workers)
        with self._lock:
            state = self._state_with_moments()  # another thread may have added rows meanwhile
            if moments.bare.weight == 0 and (state is None or state.settings == settings):
                return self
            if state and state.moments:
                moments = state.moments.plus(moments)
            return self._train(moments, settings)

    def _state_with_moments(self) -> Fit | None:
        state = self._state
        if state and state.moments is None:
            raise ValueError(f"partial_fit cannot add to this model: {state.why_no_moments}.")
        return state

    def _train(self, source: Table | LabelledMoments, settings: Settings) -> Self:
        with Workers.of(settings) as workers:
            state = fit(source, settings, workers)
        for warning in state.warnings:  # first, since the caller may have made warnings errors
            warn(warning)
        with self._own_lock or self._lock:
            self._state = state
        return self

    @property
    def _lock(self) -> RLock:
        """Held while the state is replaced. It is made on first use, since it cannot be copied."""
        with _MAKING_A_LOCK:
            if self._own_lock is None:
                self._own_lock = RLock()
            return self._own_lock

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the settings, the document that `save` writes, and the moments."""
        attributes = vars(self).copy()
        attributes.pop("_own_lock", None)
        if state := attributes.pop("_state", None):
            document = with_bytes(describe_model(state.settings, state.model))
            attributes["_fit"] = {
                "model": document,
                "moments": state.moments and Moments(state.moments),
                "saw_rows": state.saw_rows,
            }
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        attributes = constructor_defaults(LinearRegression) | attributes  # any newer settings
        if saved := attributes.pop("_fit", None):
            settings, model = read_model(saved["model"], "this pickle")
            moments = saved["moments"] and unwrap(saved["moments"])
            attributes["_state"] = Fit(model, settings, moments, saved["saw_rows"])
        vars(self).update(attributes)

    # Using the model

    @overload
    def predict(self, X: _DaskCollection) -> Any: ...
    @overload
    def predict(self, X: Array) -> Floats: ...
    @overload
    def predict(self, X: Sequence[float] | Mapping[str, float]) -> float: ...
    @overload
    def predict(
        self, X: Sequence[Sequence[float] | Mapping[str, Any] | Array] | _Frame
    ) -> Floats: ...
    @overload
    def predict(self, X: object) -> Any: ...
    def predict(self, X: Any) -> Any:
        """Return a float for one feature vector, an array for 2-D X, a lazy one for Dask's."""
        model = (self._state or self._fitted).model
        if (prediction := model.predict_one(X)) is not None:
            return prediction
        if is_dask(X):
            from gdcore._chunks import dask  # Dask is optional

            return dask.predict(model, X)
        return model.predict(X, thread_count(self.n_threads))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R²: 1 for perfect predictions, 0 for those no better than the mean of y."""
        is_watched = flag(self.progress, "progress") and is_stream(X)
        with Workers(thread_count(self.n_threads), shown_if(is_watched)) as workers:
            return r_squared(residual_moments_of((X, y, sample_weight), self._model, workers))

    def score_moments(self, moments: Moments | Literal[0]) -> float:
        """Return R² on the rows that `moments` stands for."""
        return self._model.score_moments(unwrap(moments))

    def summary(self, level: float = 0.95) -> Any:
        """Return the coefficients with standard errors, t and p values, and intervals at `level`.

        It is a `Summary`, or a list of them for several targets. It needs the `stats` extra.
        """
        level, inference = fraction(level, "level"), inference_of(self._fitted)
        targets = range(len(self._model.targets))
        summaries = [Summary(**vars(inference.estimates(target, level))) for target in targets]
        return summaries if len(summaries) > 1 else summaries[0]

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        of: Literal["observation", "mean"] = "observation",
        sample_weight: Any = None,
    ) -> Floats:
        """Return lower and upper bounds, (n, 2), for new rows' values or for their mean.

        `sample_weight` is the new rows' precision, on the scale of the training weights: one
        number, one for each row, or the name of a column. None is the mean training weight.
        """
        if of not in ("observation", "mean"):
            raise ValueError(f'of must be "observation" or "mean": got {of!r}.')
        level, inference = fraction(level, "level"), inference_of(self._fitted)
        table, is_one_row = query_table(X, self._model.schema)
        weights = None if sample_weight is None else query_weights(X, sample_weight, table)
        with Workers(thread_count(self.n_threads)) as workers:
            bounds = inference.intervals(
                table, level, math.inf if of == "mean" else weights, workers
            )
        return bounds[0] if is_one_row else bounds

    def save(self, path: File) -> None:
        """Write the model, and the settings that trained it, as JSON: to a path or an open file."""
        state = self._fitted
        save_model(state.settings, state.model, path)

    @classmethod
    def load(cls, path: File) -> Self:
        """Read a model that `save` wrote. It predicts the same bits."""
        settings, model = load_model(path)
        chosen, accepted = settings._asdict(), constructor_defaults(cls)
        estimator = cls(**{name: chosen[name] for name in chosen if name in accepted})
        vars(estimator).update(chosen, _state=Fit(model, settings))
        return estimator

    def _repr_html_(self) -> str | None:
        return display_model(self._model, [repr(self)]).as_html() if self._state else None

    # scikit-learn's protocol, beyond what Regressor has

    def set_partial_fit_request(self, *, sample_weight: Alias) -> Self:
        """Say whether meta-estimators pass sample_weight to `partial_fit`, or under which name."""
        return self._request("partial_fit", sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None


def template_of(estimator: object) -> LinearRegression:
    """Check the `estimator` argument of a call that makes many fits."""
    if not isinstance(estimator, LinearRegression | None):
        raise TypeError(f"estimator must be a gdcore.LinearRegression: got {estimator!r}.")
    return estimator or LinearRegression()


def fitted_copy(template: LinearRegression, state: Fit) -> LinearRegression:
    """Return an estimator like the template, with this fit."""
    for warning in state.warnings:
        warn(warning)
    other = object.__new__(type(template))
    vars(other).update(vars(template), _state=state, _own_lock=None)
    return other


def fit_of(estimator: LinearRegression) -> Fit:
    return estimator._fitted  # noqa: SLF001
