"""The settings that callers choose, and their checks."""

import math
import operator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np


class Settings(NamedTuple):
    """LinearRegression's arguments, as its docstring describes them. None means automatic."""

    learning_rate: float | None
    max_iterations: int | None
    tolerance: float | None
    l2_penalty: float = 0.0
    n_threads: int | None = None
    progress: bool = False
    l1_penalty: float = 0.0
    positive: bool = False
    fit_intercept: bool = True
    standardize: bool = True
    batch_size: int | None = None
    shuffle: bool = False
    random_state: int | None = None  # the seed, which may have been drawn from a generator
    record_weights: bool = False

    @classmethod
    def of(cls, given: Any) -> "Settings":
        """Check and convert the attributes of an estimator, or of unchecked Settings."""
        rate, iterations, batch_size = given.learning_rate, given.max_iterations, given.batch_size
        if batch_size is not None and (rate is None or iterations is None):
            raise ValueError("batch_size needs a learning_rate and a max_iterations, in epochs.")
        if (shuffle := flag(given.shuffle, "shuffle")) and batch_size is None:
            raise ValueError(
                "shuffle needs a batch_size: the order of a whole batch changes nothing."
            )
        return cls(
            None if rate is None else above_zero(rate, "learning_rate"),
            None if iterations is None else count(iterations, "max_iterations", 0),
            None if given.tolerance is None else non_negative(given.tolerance, "tolerance"),
            non_negative(given.l2_penalty, "l2_penalty"),
            thread_count(given.n_threads),
            flag(given.progress, "progress"),
            non_negative(given.l1_penalty, "l1_penalty"),
            flag(given.positive, "positive"),
            flag(given.fit_intercept, "fit_intercept"),
            flag(given.standardize, "standardize"),
            None if batch_size is None else count(batch_size, "batch_size", 1),
            shuffle,
            None if given.random_state is None else seed_of(given.random_state, shuffle),
            flag(given.record_weights, "record_weights"),
        )

    @property
    def runs_to_optimum(self) -> bool:
        """Whether the steps are automatic, and only the optimum stops them."""
        return self.learning_rate is self.max_iterations is None and not self.tolerance

    def for_moments(self) -> "Settings":
        """Return these settings, if they can train without the rows."""
        if self.batch_size is not None:
            raise ValueError(
                "batch_size needs all the rows in memory: Moments, partial_fit, streams and Dask "
                "keep only sums, and cannot replay batches. Use `fit` on data in memory, or leave "
                "batch_size unset."
            )
        return self


def seed_of(random_state: Any, is_used: bool) -> int | None:
    """Return an integer as it is, and draw one from a generator, so that a model can save it.

    The generator may be shared with the caller, so it is advanced only if the seed is used.
    """
    if hasattr(random_state, "__index__"):
        return count(random_state, "random_state", 0)
    if not isinstance(random_state, np.random.Generator | np.random.RandomState):
        raise TypeError(
            "random_state must be an integer, or a NumPy Generator or RandomState: "
            f"got {random_state!r}."
        )
    return int.from_bytes(random_state.bytes(4)) if is_used else None


def flag(value: object, name: str) -> bool:
    if type(value) is bool:
        return value
    if not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False: got {value!r}.")
    return bool(value)


def count(value: Any, name: str, least: int) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer: got {value!r}.")
        value = operator.index(value)
    if value < least:
        raise ValueError(f"{name} must be at least {least}: got {value}.")
    return int(value)


def thread_count(value: object) -> int | None:
    return None if value is None else count(value, "n_threads", 1)


def above_zero(value: object, name: str) -> float:
    number = value if type(value) is float else _as_float(value, name)
    if not 0 < number < math.inf:
        raise ValueError(f"{name} must be finite and greater than 0: got {number}.")
    return number


def non_negative(value: object, name: str) -> float:
    number = value if type(value) is float else _as_float(value, name)
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and at least 0: got {number}.")
    return number


def finite(value: object, name: str) -> float:
    if not math.isfinite(number := _as_float(value, name)):
        raise ValueError(f"{name} must be finite: got {number}.")
    return number


def fraction(value: object, name: str) -> float:
    if not 0 < (number := _as_float(value, name)) < 1:
        raise ValueError(f"{name} must be between 0 and 1, such as 0.95: got {number}.")
    return number


def _as_float(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, Real)):
        raise TypeError(f"{name} must be a real number: got {value!r}.")
    try:
        return float(value)
    except OverflowError:
        return math.inf
