# Conjugate steps for a loss with corners.

# A projected step is tried at this many lengths, each a quarter of the last.
cdef int PROJECTED_TRIALS = 3
# A step that takes this much of a weight takes it all, so that rounding cannot carry it past 0.
cdef double NEARLY_ALL = 1 - 1e-14
# An active set may change this many times, and once more per feature, before it counts as zigzag.
cdef Py_ssize_t SPARE_CHANGES = 20


cdef class ActiveSetSteps(ConjugateSteps):
    """Conjugate gradients for an L1 penalty or positive weights.

    While no weight changes sign, the loss is a quadratic in those that are not 0: the active set.
    Steps stay on the set until a weight reaches 0, or until the weights at 0 violate the optimality
    conditions by more than the active ones do. Then all the violators join it together.

    On badly conditioned features that zigzags without end. So after many changes it falls back on
    a finite order (Polyak, 1969): finish the steps on the set, and then add only the strongest
    violator, as Lawson and Hanson (1974) do.
    """

    cdef double[::1] signs  # of the active weights, and 0 for the rest
    cdef double[::1] trial, trial_product
    cdef bint keeps_set, is_probed
    cdef Py_ssize_t changes_left  # before the fall back

    def __init__(self, *arguments):
        ConjugateSteps.__init__(self, *arguments, 4)
        self.free_gradient, self.signs = self.spare[2], self.spare[3]
        self.trial, self.trial_product = self.spare[4], self.spare[5]
        self.changes_left = self.n_features + SPARE_CHANGES

    cdef void reset(self, double target_mean, double target_std, double noise) noexcept nogil:
        ConjugateSteps.reset(self, target_mean, target_std, noise)
        self.changes_left, self.is_probed = self.n_features + SPARE_CHANGES, False

    cdef void restart(self) noexcept nogil:
        ConjugateSteps.restart(self)
        self.keeps_set = False

    cdef Stop plan_weights(self, Gram gram) except RAISED nogil:
        cdef Stop stop = SETTLED
        cdef double violation = 0, strongest = 0, error  # the first is a sum of squares
        cdef bint has_fallen_back = self.changes_left <= 0
        cdef Py_ssize_t j
        if not self.keeps_set:
            self.choose_set(gram, INFINITY)
        self.update_free_gradient()
        for j in range(self.n_features):
            if self.signs[j] == 0:
                violation += self.slope_in(j) ** 2
                strongest = max(strongest, fabs(self.slope_in(j)))
        if sqrt(violation) <= self.noise_now(gram):
            violation = 0
        if has_fallen_back or violation <= inner(self.free_gradient, self.free_gradient):
            stop = self.choose_direction(gram)
        if has_fallen_back and stop == SETTLED:  # rounding alone must not keep the set changing
            error = self.noise_now(gram) + self.entry_error() * sqrt(self.n_features)
            error = (SLOPE_MARGIN * error) ** 2 + inner(self.free_gradient, self.free_gradient)
            if violation <= error:
                violation = 0
        if stop == SETTLED and violation > 0:
            self.choose_set(gram, strongest if has_fallen_back else 0)
            stop = self.choose_direction(gram)
        return stop if stop == SETTLED else self.keep_signs(gram, stop)

    cdef inline double slope_in(self, Py_ssize_t j) noexcept nogil:
        return steepest_slope(
            self.weights[j], self.gradient[j], self.penalty.thresholds[j], self.penalty.positive
        )

    cdef inline void update_free_gradient(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.n_features):
            self.free_gradient[j] -= self.length * fabs(self.signs[j]) * self.product[j]

    cdef void choose_set(self, Gram gram, double least_violation) noexcept nogil:
        """Restart on the weights that are not 0, and the violators that are at least so strong."""
        cdef Py_ssize_t j
        cdef double slope
        self.noise = self.noise_now(gram)
        self.restart()
        self.keeps_set, self.length, self.n_free = True, 0, 0
        self.changes_left -= 1
        for j in range(self.n_features):
            slope = self.slope_in(j)
            if self.weights[j] != 0:
                self.signs[j] = copysign(1, self.weights[j])
            else:
                self.signs[j] = copysign(0 < fabs(slope) >= least_violation, -slope)
            self.free_gradient[j] = slope if self.signs[j] != 0 else 0
            self.n_free += self.signs[j] != 0

    cdef Stop keep_signs(self, Gram gram, Stop stop) except RAISED nogil:
        """Take the planned step or, if a weight would change sign, one that stops it at 0."""
        cdef double most_pCp = max(self.pCp, self.unresolved_variance(gram))
        cdef double length = self.slope / most_pCp if most_pCp > 0 else INFINITY
        cdef double to_zero = INFINITY, slope, pCp  # the length that takes the first weight to 0
        cdef Py_ssize_t j
        for j in range(self.n_features):
            if self.direction[j] * self.signs[j] > 0:
                to_zero = min(to_zero, self.weights[j] / self.direction[j])
        if not to_zero * NEARLY_ALL < length:
            if stop == NOT_YET:
                self.take_whole_step()
            return stop
        # A slope that rounding can explain would trade collinear weights to 0, one pair at a time.
        if not (self.is_probed or self.has_real_slope()):
            return self.probe_set(gram, stop)
        self.keeps_set = self.is_probed = False
        self.least_curvature = 1  # a smaller set may be more curved
        # Projected search (Moré and Toraldo, 1991), which can take many weights to 0 at once.
        for _ in range(PROJECTED_TRIALS if stop == NOT_YET else 0):
            if length <= to_zero:
                break
            slope = self.project(length)
            pCp = multiply(gram, self.penalty, self.trial, self.trial_product)
            if 2 * slope - pCp > to_zero * (2 * self.slope - to_zero * self.pCp):
                self.product[:] = self.trial_product
                return self.take_trial(slope, pCp)
            length /= 4
        for j in range(self.n_features):
            self.product[j] *= to_zero
        return self.take_trial(self.project(to_zero), to_zero * to_zero * self.pCp)

    cdef Stop probe_set(self, Gram gram, Stop stop) except RAISED nogil:
        """Finish the set's directions without moving, to see if they end in collinear features."""
        while stop == NOT_YET:
            self.take_whole_step()
            self.update_free_gradient()
            stop = self.choose_direction(gram)
        self.keeps_set, self.is_probed = False, True
        return self.plan_weights(gram) if stop == SETTLED else stop

    cdef Stop take_trial(self, double slope, double pCp) noexcept nogil:
        self.direction[:] = self.trial
        self.length, self.slope, self.pCp = 1, slope, pCp
        return NOT_YET

    cdef double project(self, double length) noexcept nogil:
        """Write as `trial` a step of this length in which no weight passes 0. Return its slope."""
        cdef Py_ssize_t j
        cdef double step, slope = 0
        for j in range(self.n_features):
            step = length * self.direction[j]
            if step * self.signs[j] >= fabs(self.weights[j]) * NEARLY_ALL:
                step = self.weights[j]
            self.trial[j] = step
            slope += step * self.free_gradient[j]
        return slope
