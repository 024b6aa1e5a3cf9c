# Conjugate steps that solve a whole path of L2 penalties.


cdef class ShiftedSteps(ConjugateSteps):
    """Conjugate gradients for many L2 penalties at once (Jegerlehner, 1996).

    Adding a shift to the diagonal leaves the Krylov space as it is. So each shifted problem's
    gradient is a multiple ζ of this one's, and its steps need no product of their own.
    """

    cdef const double[::1] shifts
    cdef double[:, ::1] paths, directions  # the weights and the direction, for each shift
    cdef double[::1] zetas, last_zetas
    cdef double last_length

    def __init__(self, shifts, *arguments):
        ConjugateSteps.__init__(self, *arguments)
        self.shifts, self.last_length = shifts, 1
        self.paths, self.directions = np.zeros((2, len(shifts), self.weights.shape[0]))
        self.zetas, self.last_zetas = np.ones((2, len(shifts)))

    def shifted_weights(self):
        return np.asarray(self.paths)[:, :self.n_features]

    cdef int take_whole_step(self) except -1 nogil:
        cdef double beta = self.slope / self.last_square, zeta, last, ratio
        cdef double least_zeta = self.noise / sqrt(self.slope)
        cdef Py_ssize_t k
        ConjugateSteps.take_whole_step(self)
        for k in range(self.shifts.shape[0]):
            zeta, last = self.zetas[k], self.last_zetas[k]
            if zeta <= least_zeta:  # this one has settled
                self.zetas[k] = 0
                continue
            ratio = 1 + self.shifts[k] * self.length
            ratio = 1 / (ratio + self.length * beta * (1 - zeta / last) / self.last_length)
            # The direction is kept divided by ζ.
            add_to_multiple(self.free_gradient, beta * zeta / last, self.directions[k])
            add_multiple(-self.length * ratio * zeta, self.directions[k], self.paths[k])
            self.zetas[k], self.last_zetas[k] = ratio * zeta, zeta
        self.last_length = self.length
        return 0
