"""The step rules that need no learning rate: conjugate gradients, and three variants of them."""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from gdcore._kernels.basis cimport Basis
from gdcore._kernels.descent cimport (
    COLLINEAR, FLAT, NOT_YET, RAISED, SETTLED, Descent, Stop, multiply
)
from gdcore._kernels.gram cimport Gram
from gdcore._kernels.padded cimport add_multiple, add_to_multiple, inner
from gdcore._kernels.penalty cimport steepest_slope
from gdcore._kernels.rounding cimport BELIEVED_ROUNDINGS, COLLINEAR_ROUNDINGS, ROUNDING

import numpy as np

# Below this curvature, a step would magnify an error in the gradient enough to show in the weights.
cdef double NEARLY_FLAT = 1e-8
# Below this one, products come from the rows if they are at hand. The moments' rounding would move
# the weights along the null space too, where no later round could see it.
cdef double NEEDS_ROWS = 1e-10
ROWS_BELOW_CURVATURE = NEEDS_ROWS
# Along a nearly flat direction, a slope within this many times the gradient's error counts as 0.
cdef double SLOPE_MARGIN = 4


cdef class ConjugateSteps(Descent):
    """Conjugate gradients (Hestenes and Stiefel, 1952), with full reorthogonalisation.

    In exact arithmetic the gradients of a round are orthogonal, so it ends within D steps. In
    floating point that holds only if each is made orthogonal to the earlier ones again. Without
    the memory for them, the round only takes more steps.

    Any vectors that `basis` holds at the start are deflated: the weights never move along them.
    """

    cdef readonly double least_curvature  # the smallest p·Cp / p·p met so far
    cdef readonly double last_slope  # g·p / |p| along the direction that stopped the run
    cdef readonly double round_drop  # how far this round has lowered the loss
    cdef double noise  # a gradient this short is rounding
    cdef const double[::1] rounding  # by feature: see BareMoments.rounding
    cdef double surely_curved  # no direction of more curvature needs judging
    cdef bint has_rows  # which can resolve a direction that is too flat for the moments
    cdef bint has_full_rank  # a round has found curvature in as many directions as features
    cdef double[::1] free_gradient  # in the weights that may move; here that is all of them
    cdef double[::1] flattest  # the direction of least curvature, or the one that stopped the run
    cdef double[::1] moved  # the weights' change since the last restart
    cdef Basis basis  # the deflated directions, and then the gradients since the last restart
    cdef Py_ssize_t n_free, n_deflated
    cdef double last_square, direction_square  # g·g at the last step, and p·p

    def __init__(
        self, gradient, target_mean, target_std, penalty, tolerance, const double[::1] rounding,
        double noise, bint has_rows, Basis basis not None, int n_spare=0,
    ):
        cdef Py_ssize_t j
        Descent.__init__(self, gradient, target_mean, target_std, penalty, tolerance, 2 + n_spare)
        self.rounding, self.has_rows, self.least_curvature = rounding, has_rows, 1
        self.flattest, self.moved, self.free_gradient = self.spare[0], self.spare[1], self.gradient
        self.basis, self.n_deflated, self.surely_curved = basis, basis.count, NEARLY_FLAT
        for j in range(self.n_features):
            self.surely_curved = max(self.surely_curved, (COLLINEAR_ROUNDINGS * rounding[j]) ** 2)
        self.n_free, self.noise = self.n_features, noise
        self.restart()

    cdef void reset(self, double target_mean, double target_std, double noise) noexcept nogil:
        Descent.reset(self, target_mean, target_std, noise)
        self.noise, self.least_curvature, self.round_drop, self.has_full_rank = noise, 1, 0, False
        self.restart()

    def move_to(self, Gram gram not None, weights, double bias_error=0):
        Descent.move_to(self, gram, weights, bias_error)
        self.noise += gram.rounding * sqrt(inner(self.weights, self.weights))

    def take_over(self, other, weights, gradient, loss):
        Descent.take_over(self, other, weights, gradient, loss)
        self.restart()

    def start_round(self, const double[::1] gradient, double loss, double noise, bint same_gram):
        """Restart from a freshly computed gradient, to step on the `same_gram` or on another."""
        self.gradient[:self.n_features] = gradient
        self.loss, self.noise, self.round_drop, self.state = loss, noise, 0, NOT_YET
        self.restart()

    def flattest_direction(self):
        """Return it with a length of 1, or as zeros if there has been no direction."""
        cdef double length = sqrt(inner(self.flattest, self.flattest))
        return np.divide(self.flattest[:self.n_features], length or 1)

    cdef void restart(self) noexcept nogil:
        self.moved[:] = 0
        self.direction[:] = 0
        self.last_square, self.basis.count = INFINITY, self.n_deflated

    cdef Stop plan(self, Gram gram) except RAISED nogil:
        cdef Stop stop = self.plan_weights(gram)
        self.bias_step = self.bias_error
        if stop == NOT_YET:
            self.round_drop += self.length * (2 * self.slope - self.length * self.pCp)
            add_multiple(-self.length, self.direction, self.moved)
            return stop
        if stop != SETTLED:
            self.flattest[:] = self.direction
            self.last_slope = self.slope / sqrt(self.direction_square)
        elif self.size > 0:  # w·Cw is at most size², so large weights prove a flat direction
            self.note_curvature(self.size**2 / inner(self.weights, self.weights), self.weights)
        self.length = self.slope = self.pCp = 0
        return NOT_YET if self.bias_error != 0 else stop

    cdef Stop plan_weights(self, Gram gram) except RAISED nogil:
        cdef Stop stop = self.choose_direction(gram)
        if stop == NOT_YET:
            self.take_whole_step()
        return stop

    cdef Stop choose_direction(self, Gram gram) except RAISED nogil:
        if self.basis.count == self.n_free:
            self.has_full_rank |= self.n_free == self.n_features
            return SETTLED
        self.orthogonalise()
        # This is g·p too, since g is orthogonal to the earlier directions.
        self.slope = inner(self.free_gradient, self.free_gradient)
        if sqrt(self.slope) <= self.noise_now(gram):
            return SETTLED
        self.conjugate()
        self.pCp = multiply(gram, self.penalty, self.direction, self.product)
        self.direction_square = inner(self.direction, self.direction)
        if self.pCp > self.surely_curved * self.direction_square:
            return NOT_YET
        return self.judge_direction(gram)

    cdef void conjugate(self) noexcept nogil:
        """Write as `direction` the gradient, made conjugate to the earlier directions."""
        add_to_multiple(self.free_gradient, self.slope / self.last_square, self.direction)

    cdef inline double noise_now(self, Gram gram) noexcept nogil:
        """Each product has added its own rounding to the gradient."""
        return self.noise + gram.rounding * sqrt(inner(self.moved, self.moved))

    cdef inline double entry_error(self) noexcept nogil:
        """Even from the rows, each entry of the gradient has a rounding of the residual.

        The part of that which no step removes is dangerous only along a null vector.
        """
        return ROUNDING * sqrt(self.round_drop + (0 if self.has_full_rank else max(self.loss, 0.0)))

    cdef Stop judge_direction(self, Gram gram) noexcept nogil:
        """Say whether to step along a direction in which the features barely vary."""
        cdef double rounded = 0, total = 0  # the most p·Cp that rounding can explain, and Σ|p|
        cdef Py_ssize_t j
        for j in range(self.n_features):
            rounded += (COLLINEAR_ROUNDINGS * self.rounding[j] * self.direction[j]) ** 2
            total += fabs(self.direction[j])
        if self.pCp > max(NEARLY_FLAT * self.direction_square, rounded):
            return NOT_YET
        cdef double error = self.entry_error() * total
        error += self.noise_now(gram) * sqrt(self.direction_square)
        if self.slope <= SLOPE_MARGIN * error:
            self.note_curvature(NEARLY_FLAT, self.direction)
            return SETTLED
        if self.pCp >= self.unresolved_variance(gram):
            if self.pCp <= rounded:
                return COLLINEAR
            if self.has_rows and not gram.reads_rows:
                return FLAT if self.pCp < NEEDS_ROWS * self.direction_square else NOT_YET
            return NOT_YET
        # The variance is lost in the Gram's own error. Rounding is the likely cause if it is of
        # that order too, as float32's is. Finer rounding is for the rows to confirm.
        if rounded > ROUNDING * self.direction_square:
            return COLLINEAR
        return FLAT if self.has_rows or self.has_real_slope() else COLLINEAR

    cdef inline double unresolved_variance(self, Gram gram) noexcept nogil:
        """The most p·Cp that the Gram's error can explain."""
        return BELIEVED_ROUNDINGS * gram.rounding * self.direction_square

    cdef bint has_real_slope(self) noexcept nogil:
        """Whether g·p is more than the features' rounding can explain, by Cauchy-Schwarz."""
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.n_features):
            total += self.rounding[j] * fabs(self.direction[j])
        return self.slope > total * sqrt(max(self.loss, 0.0))

    cdef void note_curvature(self, double curvature, double[::1] direction) noexcept nogil:
        if curvature <= self.least_curvature:
            self.least_curvature = curvature
            self.flattest[:] = direction

    cdef int take_whole_step(self) except -1 nogil:
        self.length, self.last_square = self.slope / self.pCp, self.slope
        self.note_curvature(self.pCp / self.direction_square, self.direction)
        if self.basis.grows:
            self.basis.append(&self.free_gradient[0], 1 / sqrt(self.slope))
        return 0

    cdef int orthogonalise(self) except -1 nogil:
        """Remove the basis from the gradient; again, if that was most of it."""
        cdef double before
        while self.basis.count:
            before = inner(self.free_gradient, self.free_gradient)
            self.basis.remove_from(&self.free_gradient[0])
            if not inner(self.free_gradient, self.free_gradient) < before / 4:
                break
        return 0


include "augmented.pxi"
include "shifted.pxi"
include "active_set.pxi"
