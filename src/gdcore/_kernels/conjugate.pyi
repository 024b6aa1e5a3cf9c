from typing import Final

from typing_extensions import disjoint_base

from gdcore._base.arrays import Floats
from gdcore._kernels.basis import Basis
from gdcore._kernels.descent import Descent
from gdcore._kernels.penalty import Penalty

ROWS_BELOW_CURVATURE: float

@disjoint_base
class ConjugateSteps(Descent):
    least_curvature: Final[float]
    last_slope: Final[float]
    round_drop: Final[float]
    def __init__(
        self,
        gradient: Floats,
        target_mean: float,
        target_std: float,
        penalty: Penalty,
        tolerance: float,
        rounding: Floats,
        noise: float,
        has_rows: bool,
        basis: Basis,
        n_spare: int = 0,
    ) -> None: ...
    def start_round(self, gradient: Floats, loss: float, noise: float, same_gram: bool) -> None: ...
    def flattest_direction(self) -> Floats: ...

@disjoint_base
class AugmentedSteps(ConjugateSteps):
    def __init__(self, *arguments: object) -> None: ...

@disjoint_base
class ShiftedSteps(ConjugateSteps):
    def __init__(self, shifts: Floats, *arguments: object) -> None: ...
    def shifted_weights(self) -> Floats: ...

@disjoint_base
class ActiveSetSteps(ConjugateSteps):
    def __init__(self, *arguments: object) -> None: ...
