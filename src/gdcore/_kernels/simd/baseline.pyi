from collections.abc import Callable
from typing import Any, Final, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from gdcore._base.arrays import Array, Floats
from gdcore._base.workers import Share
from gdcore._kernels.basis import Basis
from gdcore._kernels.block import Block
from gdcore._kernels.descent import Descent
from gdcore._kernels.gram import Gram
from gdcore._kernels.moments import BareMoments

__all__ = [
    "BatchSteps",
    "GradientSums",
    "GroupedRows",
    "Predictor",
    "Predictors",
    "RowProducts",
    "RunningRows",
    "SmallFits",
    "VectorBasis",
    "conjugate_directions",
    "fit_groups",
    "fit_windows",
    "instruction_set",
    "lanes",
    "measure",
    "packed_gram",
    "running_size",
]

instruction_set: str
lanes: int

def measure(
    block: Block,
    correlations: bool,
    checkpoint: Callable[[], None],
    epsilons: Floats | None = None,
    rescaled: bool = False,
) -> BareMoments | None: ...
def packed_gram(lower: Floats, n: int, rounding: float, share: Share | None = None) -> Gram: ...

@disjoint_base
class Predictor:
    centre: Final[Floats]
    coef: Final[Floats]
    bias: Final[Any]
    std: Final[Floats | None]
    def __init__(
        self,
        centre: Floats,
        remainder: Floats,
        coef: Floats,
        bias: Any,
        std: Floats | None = None,
    ) -> None: ...
    def moved(self, origins: Floats) -> Self: ...
    def predict(self, block: Block, values_out: Floats) -> bool: ...
    def predict_one(self, x: object) -> float | None: ...

@disjoint_base
class Predictors(Predictor): ...

@disjoint_base
class GradientSums:
    def __new__(
        cls,
        predictor: Predictor,
        target: int,
        target_mean: float,
        target_factor: float,
        total_weight: float,
    ) -> Self: ...
    def add_rows(self, block: Block, precise: bool) -> Self: ...
    def absorb(self, other: GradientSums) -> Self: ...
    def sums(self) -> tuple[Floats, float, float]: ...

@disjoint_base
class BatchSteps:
    bias: Final[float]
    def __init__(
        self, plan: dict[str, Any], centre: Floats, remainder: Floats, scale: Floats
    ) -> None: ...
    def current_weights(self) -> Floats: ...
    def record_in(self, path_out: Floats) -> None: ...
    def feed(
        self, block: Block, order: NDArray[np.intp] | None, origins: Floats | None
    ) -> None: ...
    def squared_norms(
        self, block: Block, order: NDArray[np.intp] | None, origins: Floats | None
    ) -> Floats: ...

@disjoint_base
class GroupedRows:
    def __init__(
        self, starts: NDArray[np.intp], levels: NDArray[np.int32], n_levels: int, weights: Floats
    ) -> None: ...
    def diagonal(self) -> Floats: ...
    def sweep(
        self, values_out: Floats | None, effects: Floats, first: int, last: int
    ) -> Floats: ...

def conjugate_directions(
    lower: Floats, rounding: Floats, flat: float
) -> tuple[Floats, Floats, NDArray[np.bool_]]: ...

@disjoint_base
class RowProducts:
    def __new__(cls, block: Block, heaviest: float) -> Self: ...
    def add(self, block: Block, standardising: Floats, checkpoint: Callable[[], None]) -> None: ...
    def lower_triangle(self, is_needed: Array) -> Floats: ...

class VectorBasis(Basis): ...

@disjoint_base
class RunningRows:
    met_infinity: Final[bool]
    def __init__(self, block: Block, is_integer: NDArray[np.uint8]) -> None: ...

@disjoint_base
class SmallFits:
    def __init__(
        self,
        rows: RunningRows,
        epsilons: Floats,
        form: dict[str, Any],
        steps: Descent,
        basis: Basis,
        order: NDArray[np.int32] | None,
        results: tuple[Any, ...],
        checkpoint: Callable[[], None],
    ) -> None: ...

def running_size(n_columns: int) -> int: ...
def fit_groups(
    fits: SmallFits,
    codes: NDArray[np.int32],
    starts: NDArray[np.intp] | None,
    first: int,
    last: int,
) -> None: ...
def fit_windows(
    fits: SmallFits, starts: NDArray[np.intp], window: int, first: int, last: int
) -> None: ...
