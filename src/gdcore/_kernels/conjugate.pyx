"""The step rules that need no learning rate: conjugate gradients, free or on a face."""

from libc.math cimport INFINITY, copysign, fabs, sqrt

from gdcore._kernels.basis cimport Basis
from gdcore._kernels.descent cimport FLAT, NOT_YET, RAISED, SETTLED, THIN, Descent, Stop, multiply
from gdcore._kernels.gram cimport Gram
from gdcore._kernels.padded cimport add_multiple, inner
from gdcore._kernels.penalty cimport steepest_slope
from gdcore._kernels.rounding cimport BELIEVED_ROUNDINGS

import numpy as np

# Below this curvature a direction is a near dependency among the features, and may be rounding.
cdef double NEARLY_FLAT = 1e-8
# Along such a direction, rounding the data to doubles can explain this many grains of slope. It can
# explain more of spread, where following that would lower the loss by a negligible part of var(y).
cdef double SLOPE_GRAINS = 2, SPREAD_GRAINS = 16, NEGLIGIBLE_DROP = 1e-14
# A step that would take weights past 0 is tried clipped at this many lengths, each a quarter.
cdef int CLIPPED_TRIALS = 3
# A step that takes this much of a weight takes it all, so that twins reach 0 together.
cdef double EDGE = 1 - 1e-14


cdef class ConjugateSteps(Descent):
    """Conjugate gradients: each step is as long as is best, and undoes no earlier one.

    In exact arithmetic the gradients of a round are orthogonal, so it ends within D steps. In
    floating point that holds only if each is made orthogonal to the earlier ones again. Where
    there is no room to remember them, the round only takes more steps.
    """

    cdef readonly double least_curvature  # the smallest p·Cp / p·p of any step
    cdef readonly double round_drop  # how far this round has lowered the loss
    cdef double noise  # a gradient this small is rounding
    cdef const double[:, ::1] grains  # see BareMoments.grains
    cdef double surely_thick  # no direction of more curvature needs judging
    cdef bint follows_thin
    cdef double[::1] free_gradient  # in the weights that may move; here that is all of them
    cdef double[::1] flattest  # the direction of least curvature, or the one that stopped the run
    cdef double[::1] moved  # the weights' change since the directions were last forgotten
    cdef Basis basis  # the gradients since then; None if there is no room for them
    cdef Py_ssize_t n_free
    cdef double last_square, direction_square

    def __init__(
        self, gradient, target_mean, target_std, penalty, tolerance, const double[:, ::1] grains,
        double rounding, bint follows_thin, Basis basis, int n_spare=0,
    ):
        """`rounding` is how wrong the gradient may be, as a part of the problem's size."""
        cdef Py_ssize_t j
        Descent.__init__(self, gradient, target_mean, target_std, penalty, tolerance, 2 + n_spare)
        self.grains, self.follows_thin, self.least_curvature = grains, follows_thin, 1
        self.flattest, self.moved, self.free_gradient = self.spare[0], self.spare[1], self.gradient
        self.basis, self.surely_thick = basis, NEARLY_FLAT
        for j in range(self.n_features):
            self.surely_thick = max(self.surely_thick, grains[2, j] ** 2)
        self.n_free, self.noise = self.n_features, rounding * self.size
        self.forget()

    def move_to(self, Gram gram not None, weights, double bias_error=0):
        Descent.move_to(self, gram, weights, bias_error)
        self.noise += gram.rounding * sqrt(inner(self.weights, self.weights))

    def take_over(self, other, weights, gradient, loss):
        Descent.take_over(self, other, weights, gradient, loss)
        self.forget()

    def start_round(self, const double[::1] gradient, double loss, double noise):
        """Forget the earlier directions and go on from a freshly computed gradient."""
        self.gradient[:self.n_features] = gradient
        self.loss, self.noise, self.round_drop, self.state = loss, noise, 0, NOT_YET
        self.forget()

    def flattest_direction(self):
        return np.asarray(self.flattest)[:self.n_features]

    cdef void forget(self) noexcept nogil:
        self.moved[:] = 0
        self.direction[:] = 0
        self.last_square = INFINITY
        if self.basis is not None:
            self.basis.count = 0

    cdef Stop plan(self, Gram gram) except RAISED nogil:
        cdef Stop stop = self.plan_weights(gram)
        self.bias_step = self.bias_error
        if stop == NOT_YET:
            self.round_drop += self.length * (2 * self.slope - self.length * self.pCp)
            add_multiple(-self.length, self.direction, self.moved)
            return stop
        if stop != SETTLED:
            self.flattest[:] = self.direction
        self.length = self.slope = self.pCp = 0
        return NOT_YET if self.bias_error != 0 else stop

    cdef Stop plan_weights(self, Gram gram) except RAISED nogil:
        cdef Stop stop = self.choose_direction(gram)
        if stop == NOT_YET:
            self.take_whole_step()
        return stop

    cdef Stop choose_direction(self, Gram gram) except RAISED nogil:
        cdef Py_ssize_t j
        if self.basis is not None:
            if self.basis.count == self.n_free:
                return SETTLED
            self.orthogonalise()
        # This is g·p too, since g is orthogonal to the earlier directions.
        self.slope = inner(self.free_gradient, self.free_gradient)
        if sqrt(self.slope) <= self.noise_now(gram):
            return SETTLED
        cdef double kept = self.slope / self.last_square
        for j in range(self.n_features):
            self.direction[j] = self.free_gradient[j] + kept * self.direction[j]
        self.pCp = multiply(gram, self.penalty, self.direction, self.product)
        self.direction_square = inner(self.direction, self.direction)
        return self.judge_direction(gram)

    cdef inline double noise_now(self, Gram gram) noexcept nogil:
        """Each product has added its own rounding to the gradient."""
        return self.noise + gram.rounding * sqrt(inner(self.moved, self.moved))

    cdef Stop judge_direction(self, Gram gram) noexcept nogil:
        """Say whether the planned direction may be only rounding."""
        cdef double believed = BELIEVED_ROUNDINGS * gram.rounding * self.direction_square
        cdef double grain = 0, thin = 0, spread = sqrt(max(self.pCp, 0.0))
        cdef Py_ssize_t j
        if self.pCp > self.surely_thick * self.direction_square:
            return NOT_YET
        for j in range(self.n_features):
            grain += fabs(self.direction[j]) * self.grains[0, j]
            thin += (self.direction[j] * self.grains[2, j]) ** 2
        if self.pCp > max(NEARLY_FLAT * self.direction_square, thin):
            return NOT_YET
        if self.slope <= SLOPE_GRAINS * grain * sqrt(max(self.loss, 0.0)):
            return SETTLED
        if self.pCp < believed:
            return THIN if thin > believed and not self.follows_thin else FLAT
        if self.slope <= sqrt(NEGLIGIBLE_DROP) * self.size * max(spread, grain):
            if spread <= SPREAD_GRAINS * grain:
                return SETTLED
        elif spread <= SLOPE_GRAINS * grain:
            return FLAT if self.penalty.has_corners else SETTLED  # an L1 slope is real
        return THIN if self.pCp < thin and not self.follows_thin else NOT_YET

    cdef int take_whole_step(self) except -1 nogil:
        cdef double curvature = self.pCp / self.direction_square
        self.length = self.slope / self.pCp
        if curvature <= self.least_curvature:
            self.least_curvature = curvature
            self.flattest[:] = self.direction
        self.last_square = self.slope
        if self.basis is not None:
            self.basis.append(&self.free_gradient[0], 1 / sqrt(self.slope))
        return 0

    cdef int orthogonalise(self) except -1 nogil:
        """Remove the earlier gradients from this one; again, if that was most of it."""
        cdef double before
        while self.basis.count:
            before = inner(self.free_gradient, self.free_gradient)
            self.basis.remove_from(&self.free_gradient[0])
            if not inner(self.free_gradient, self.free_gradient) < before / 4:
                break
        return 0


cdef class FaceSteps(ConjugateSteps):
    """Conjugate gradients for an L1 penalty or positive weights.

    While no weight changes sign, the loss is a quadratic in those that are not 0: that is a face.
    Steps stay on a face until a weight reaches 0, or until the weights at 0 pull harder than the
    free ones do. Then all those that pull are freed together.
    """

    cdef double[::1] signs  # of the free weights, and 0 for the rest
    cdef double[::1] trial, trial_product
    cdef bint keeps_face

    def __init__(
        self, gradient, target_mean, target_std, penalty, tolerance, grains, rounding, follows_thin,
        basis,
    ):
        ConjugateSteps.__init__(
            self, gradient, target_mean, target_std, penalty, tolerance, grains, rounding,
            follows_thin, basis, 4,
        )
        self.free_gradient, self.signs = self.spare[2], self.spare[3]
        self.trial, self.trial_product = self.spare[4], self.spare[5]

    cdef void forget(self) noexcept nogil:
        ConjugateSteps.forget(self)
        self.keeps_face = False

    cdef Stop plan_weights(self, Gram gram) except RAISED nogil:
        cdef Stop stop = SETTLED
        cdef double pull = 0
        cdef Py_ssize_t j
        if not self.keeps_face:
            self.enter_face(gram, False)
        for j in range(self.n_features):
            self.free_gradient[j] -= self.length * fabs(self.signs[j]) * self.product[j]
            if self.signs[j] == 0:
                pull += self.slope_in(j) ** 2
        if sqrt(pull) <= self.noise_now(gram):
            pull = 0
        if pull <= inner(self.free_gradient, self.free_gradient):
            stop = self.choose_direction(gram)
        if stop == SETTLED and pull > 0:
            self.enter_face(gram, True)
            stop = self.choose_direction(gram)
        return stop if stop == SETTLED else self.stay_on_face(gram, stop)

    cdef inline double slope_in(self, Py_ssize_t j) noexcept nogil:
        return steepest_slope(
            self.weights[j], self.gradient[j], self.penalty.thresholds[j], self.penalty.positive
        )

    cdef void enter_face(self, Gram gram, bint frees) noexcept nogil:
        """Take the weights that are not 0 and, if it `frees`, those that pull away from 0."""
        cdef Py_ssize_t j
        cdef double slope
        self.noise = self.noise_now(gram)
        self.forget()
        self.keeps_face, self.length, self.n_free, self.least_curvature = True, 0, 0, 1
        for j in range(self.n_features):
            slope = self.slope_in(j) if frees or self.weights[j] != 0 else 0
            self.free_gradient[j] = slope
            if self.weights[j] != 0:
                self.signs[j] = copysign(1, self.weights[j])
            else:
                self.signs[j] = copysign(slope != 0, -slope)
            self.n_free += self.signs[j] != 0

    cdef Stop stay_on_face(self, Gram gram, Stop stop) except RAISED nogil:
        """Take the planned step, or one that ends where weights reach 0."""
        cdef double length = self.slope / self.pCp if self.pCp > 0 else INFINITY
        cdef double to_edge = INFINITY, slope = 0, pCp = 0, edge_drop
        cdef Py_ssize_t j
        for j in range(self.n_features):
            if self.direction[j] * self.signs[j] > 0:
                to_edge = min(to_edge, self.weights[j] / self.direction[j])
        if not to_edge * EDGE < length:
            if stop == NOT_YET:
                self.take_whole_step()
            return stop

        self.keeps_face = False
        edge_drop = to_edge * (2 * self.slope - to_edge * self.pCp)
        for _ in range(CLIPPED_TRIALS if stop == NOT_YET else 0):
            if length <= to_edge:
                break
            slope = self.clip(length)
            pCp = multiply(gram, self.penalty, self.trial, self.trial_product)
            if 2 * slope - pCp > edge_drop:
                self.product[:] = self.trial_product
                break
            length /= 4
        else:
            length = to_edge
        if length <= to_edge:
            slope, pCp = self.clip(to_edge), to_edge * to_edge * self.pCp
            for j in range(self.n_features):
                self.product[j] *= to_edge
        self.direction[:] = self.trial
        self.length, self.slope, self.pCp = 1, slope, pCp
        return NOT_YET

    cdef double clip(self, double length) noexcept nogil:
        """Write as `trial` a step of this length in which no weight passes 0. Return its slope."""
        cdef Py_ssize_t j
        cdef double step, slope = 0
        for j in range(self.n_features):
            step = length * self.direction[j]
            if step * self.signs[j] >= fabs(self.weights[j]) * EDGE:
                step = self.weights[j]
            self.trial[j] = step
            slope += step * self.free_gradient[j]
        return slope
