# Conjugate steps whose second round reuses the directions of the first.


cdef class AugmentedSteps(ConjugateSteps):
    """Augmented conjugate gradients (Erhel and Guyomarc'h, 2000).

    The first round's directions are conjugate, so the best steps along them for a new gradient are
    independent, and add up to one step. The round then goes on outside their span. There a gradient
    is conjugate to all of them but the last.

    They are not stored. With g_i for its gradients, direction k is q_k = Σ g_i / g_i·g_i over
    i <= k, and 1 / q_k·C q_k is how far the step along it lowered the loss.
    """

    cdef double[::1] inverse_lengths, drops  # of each gradient in the basis, and of its step
    cdef double[::1] last_direction, last_product  # q and C q / q·C q, for the first round's last q
    cdef bint must_retrace, has_retraced

    def __init__(self, *arguments):
        ConjugateSteps.__init__(self, *arguments, 4)
        self.inverse_lengths, self.drops = self.spare[2], self.spare[3]
        self.last_direction, self.last_product = self.spare[4], self.spare[5]

    def start_round(self, gradient, loss, double noise, bint same_gram):
        cdef Py_ssize_t count = self.basis.count
        cdef bint can_retrace = same_gram and count > self.n_deflated and not self.has_retraced
        ConjugateSteps.start_round(self, gradient, loss, noise, same_gram)
        if can_retrace and sqrt(inner(self.gradient, self.gradient)) > noise:
            self.basis.count, self.must_retrace = count, True

    cdef void restart(self) noexcept nogil:
        ConjugateSteps.restart(self)
        self.must_retrace = self.has_retraced = False

    cdef int take_whole_step(self) except -1 nogil:
        self.inverse_lengths[self.basis.count] = 1 / sqrt(self.slope)
        self.drops[self.basis.count] = self.slope * (self.slope / self.pCp)
        return ConjugateSteps.take_whole_step(self)

    cdef void conjugate(self) noexcept nogil:
        ConjugateSteps.conjugate(self)
        if self.has_retraced:
            add_multiple(
                -inner(self.gradient, self.last_product), self.last_direction, self.direction
            )

    cdef Stop plan_weights(self, Gram gram) except RAISED nogil:
        if not self.must_retrace:
            return ConjugateSteps.plan_weights(self, gram)
        self.must_retrace, self.has_retraced = False, True
        self.retrace()
        cdef double qCq = multiply(gram, self.penalty, self.last_direction, self.product)
        add_multiple(1 / qCq, self.product, self.last_product)
        self.slope = inner(self.gradient, self.direction)
        self.pCp = multiply(gram, self.penalty, self.direction, self.product)
        self.length = self.slope / self.pCp if self.pCp > 0 else 0
        return NOT_YET

    cdef void retrace(self) noexcept nogil:
        """Write as `direction` the sum of the best steps, Σ q_k · (q_k·g) · drop_k."""
        cdef double along = 0, later = 0  # q_k·g, and the sum of the steps' factors from k on
        cdef Py_ssize_t k
        for k in range(self.n_deflated, self.basis.count):
            along += self.inverse_lengths[k] * inner(self.basis.vectors[k], self.gradient)
            self.drops[k] *= along
        self.last_direction[:] = 0
        self.last_product[:] = 0
        for k in range(self.basis.count - 1, self.n_deflated - 1, -1):
            later += self.drops[k]
            add_multiple(later * self.inverse_lengths[k], self.basis.vectors[k], self.direction)
            add_multiple(self.inverse_lengths[k], self.basis.vectors[k], self.last_direction)
