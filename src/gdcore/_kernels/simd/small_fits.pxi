# Many small fits from running moments, by the ordinary step rules.
#
# A fit is kept only if error bounds show that it is the ordinary fit's, and that this would not
# warn. Any other is flagged as delicate, and left to that fit.

# Predictions must be this near to the exact ones, in parts of std(y), and steps aim for the second.
cdef double KEPT_ACCURACY = 2.5e-10, AIMED_ACCURACY = 1e-12
cdef double STD_ERROR_ACCURACY = 1e-8  # and how near to the optimum a fit must be to have them
cdef double LOSS_ACCURACY = 1e-6
# These are as in _solve/refine.py and _solve/verdict.py.
cdef double LEAST_SEEN_SHARE = 1e-13, LIGHT_ROW_REACH = 100, WORTHWHILE_DROP = 0.01
# Fixed steps are safely stable if twice the learning rate, times any curvature, is under this.
cdef double STABLE_STEP = 1.9
# With variance inflation under this on average, steps end too soon to need reorthogonalisation.
cdef double LOW_INFLATION = 2
cdef Py_ssize_t WORK_PER_CHECKPOINT = 20_000_000


cdef struct Form:
    double l1, l2, rate, tolerance  # the rate is twice the learning rate, or 0
    Py_ssize_t most_steps
    bint has_all_steps  # so that using them up is no fault
    bint is_centred, is_raw, is_stacked, has_errors
    Py_ssize_t min_rows
    Py_ssize_t rows_for_steps  # with fewer, the ordinary fit takes other steps, and stops early
    Py_ssize_t nullity  # of all the rows together, which every fit's rows share


cdef class SmallFits:
    """Collects fits in a stack, solves it when it is full, and writes the results.

    `steps` is a step rule for one problem or, if the form `is_stacked`, for all the lanes at once.
    `order` lists the rows by group. `results` is as the Results of _fits/many.py.
    """

    cdef RunningRows rows
    cdef Form form
    cdef Descent steps
    cdef Basis basis  # the steps', if they are conjugate
    cdef Stack stack
    cdef LaneGram one
    cdef const double[::1] epsilons
    cdef const int32_t[::1] order
    cdef bint has_order
    cdef object checkpoint
    cdef Py_ssize_t n_features, work
    cdef int n_lanes  # in use
    cdef Py_ssize_t[LANES] fits, starts, stops  # each lane's result, and its rows in the order
    cdef bint[LANES] is_kept
    cdef double[LANES] bias_errors
    cdef Scratch weights, products, line
    cdef double[:, ::1] coef, std_error, lines
    cdef double[::1] intercept, r_squared
    cdef int64_t[::1] n_samples
    cdef unsigned char[::1] is_delicate

    def __init__(
        self, RunningRows rows not None, const double[::1] epsilons, Form form,
        Descent steps not None, Basis basis not None, const int32_t[::1] order, results, checkpoint,
    ):
        self.rows, self.epsilons, self.form, self.steps = rows, epsilons, form, steps
        self.order, self.has_order, self.checkpoint = order, order is not None, checkpoint
        self.n_features, self.basis = rows.n_columns - 1, basis
        self.stack, self.one = Stack(self.n_features), LaneGram(self.n_features)
        self.weights, self.products = Scratch(self.stack.size), Scratch(self.stack.size)
        self.line = Scratch(3 * self.n_features + 1)
        self.coef, self.std_error, self.intercept, self.r_squared = results[:4]
        self.n_samples, self.is_delicate, self.lines = results[4:]

    cdef inline Py_ssize_t row_at(self, Py_ssize_t place) noexcept nogil:
        return self.order[place] if self.has_order else place

    cdef inline int push(
        self, Py_ssize_t fit, const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        """Fit the sum of two running moments. Their rows are start to stop, if that is known."""
        self.n_samples[fit], self.is_delicate[fit] = <int64_t>(a[COUNT] + b[COUNT]), False
        if self.n_samples[fit] < self.form.min_rows:
            self.write_nothing(fit)
            return 0
        if b[WEIGHT] == 0:
            a, b = b, a
        self.stack.load(self.n_lanes, a, b)
        self.fits[self.n_lanes], self.starts[self.n_lanes] = fit, start
        self.stops[self.n_lanes] = stop
        self.n_lanes += 1
        return self.flush() if self.n_lanes == LANES else 0

    cdef int flush(self) except -1 nogil:
        cdef int lane
        self.stack.standardise(
            &self.epsilons[0], self.form.l2, self.form.is_centred, self.form.is_raw
        )
        self.stack.conjugate()
        for lane in range(<int>LANES):
            self.is_kept[lane] = lane < self.n_lanes and self.is_sound(lane)
            self.bias_errors[lane] = 0
            if not self.is_kept[lane]:
                self.stack.clear(lane)
        if self.form.is_stacked:
            self.solve_together()
        else:
            for lane in range(self.n_lanes):
                self.is_kept[lane] = self.is_kept[lane] and self.solve_alone(lane)
        self.stack.multiply(self.weights.data, self.products.data)
        for lane in range(self.n_lanes):
            if not (self.is_kept[lane] and self.write(lane)):
                self.write_nothing(self.fits[lane])
                self.is_delicate[self.fits[lane]] = True
        self.n_lanes = 0
        return self.count_work(self.stack.cost * (self.n_features + self.steps.n_steps) + 1000)

    cdef inline int count_work(self, Py_ssize_t n_values) except -1 nogil:
        self.work += n_values
        if self.work > WORK_PER_CHECKPOINT:
            self.work = 0
            with gil:
                self.checkpoint()
        return 0

    cdef inline bint is_sound(self, int lane) noexcept nogil:
        """Whether the moments resolve the lane's problem, and any null vector is surely one."""
        cdef double rank = self.stack.rank[lane], count = self.stack.count[lane], rounded = 0
        cdef double nullity = self.stack.n_varying[lane] - rank
        cdef double lightest = self.stack.lightest[lane] / self.stack.weight[lane]
        cdef Py_ssize_t j, at
        for j in range(self.n_features + 1):
            at = j * LANES + lane
            rounded += self.stack.roundings[at] * (
                self.stack.inverse[at] + 1 if j < self.n_features else 1
            )
        if nullity > 0 and (self.form.l2 or lightest < LEAST_SEEN_SHARE):
            return False
        cdef bint is_forced = rank == count - self.form.is_centred  # by having so few rows
        return (
            (nullity <= self.form.nullity or (is_forced and not self.steps.penalty.is_nonsmooth))
            and count >= self.form.rows_for_steps
            and self.stack.error[lane] * (self.stack.trace[lane] + 1) <= STD_ERROR_ACCURACY
            and (SUSPECT_EPSILONS * self.n_features) ** 2 * rounded < 1
        )

    cdef int solve_together(self) except -1 nogil:
        """Conjugate steps on the block-diagonal problem minimise every block's loss at once."""
        cdef const double* correlations = self.stack.entry(self.n_features, 0)
        cdef double trace = 1
        cdef Py_ssize_t j
        for j in range(self.n_features * LANES):
            self.steps.first_gradient[j] = -correlations[j]
        for j in range(self.n_lanes):
            trace = max(trace, self.stack.trace[j] if self.is_kept[j] else 0)
        self.basis.grows = trace > LOW_INFLATION * self.n_features
        cdef double aim = AIMED_ACCURACY / sqrt(trace) if self.form.is_centred else 0
        self.steps.reset(0, sqrt(<double>LANES), aim + 16 * DBL_EPSILON)
        self.steps.solve(self.stack, self.form.most_steps)
        memcpy(self.weights.data, &self.steps.weights[0], self.stack.size * sizeof(double))
        return 0

    cdef bint solve_alone(self, int lane) except -1 nogil:
        """Return whether the run ended as the ordinary fit's would, without a warning."""
        cdef Py_ssize_t j, target = self.n_features * LANES + lane
        cdef double largest = self.one.copy(self.stack, lane), unit = self.stack.scales[target] or 1
        cdef double mean = self.stack.mean(self.n_features, lane) / unit
        if self.form.rate * max(largest, <double>self.form.is_centred) > STABLE_STEP:
            return False
        for j in range(self.n_features):
            self.steps.first_gradient[j] = -self.stack.entry(self.n_features, j)[lane]
            self.steps.penalty.thresholds[j] = min(self.form.l1 / 2 / unit, MOST_SQUARE) * (
                self.stack.factors[j * LANES + lane] if self.form.is_raw else 1
            )
        self.steps.tolerance = self.form.tolerance / unit / unit
        self.steps.reset(
            mean * self.form.is_centred, self.stack.scales[target] / unit,
            4 * DBL_EPSILON * sqrt(self.n_features + 4.0),
        )
        cdef Stop stop = self.steps.solve(self.one, self.form.most_steps)
        self.work += self.steps.n_steps * (self.one.cost + 100)
        for j in range(self.n_features):
            self.weights.data[j * LANES + lane] = self.steps.weights[j]
        self.bias_errors[lane] = self.steps.bias_error
        if stop == TOLERANCE:  # no step gains more than this, which is the distance to the optimum
            largest = self.steps.squared_slope() * self.stack.trace[lane]
            return largest + self.steps.bias_error**2 <= WORTHWHILE_DROP * self.steps.size**2
        return stop == SETTLED or (stop == NOT_YET and self.form.has_all_steps)

    cdef bint write(self, int lane) except -1 nogil:
        """Write a lane's results, or return False if they are not accurate enough."""
        cdef Py_ssize_t j, at, n = self.n_features, fit = self.fits[lane], target = n * LANES + lane
        cdef const double* correlations = self.stack.entry(n, 0)
        cdef double* coef = self.line.data
        cdef double unit = self.stack.scales[target], error = self.stack.error[lane]
        cdef double trace = self.stack.trace[lane], count = self.stack.count[lane]
        cdef double w, gap, length = 1, slope = 0, loss = unit > 0  # the slope and length squared
        cdef double bias_error = self.bias_errors[lane]
        cdef double bias = self.stack.offsets[target] + bias_error * (unit or 1), intercept = 0
        for j in range(n):
            at = j * LANES + lane
            w, gap = self.weights.data[at], self.products.data[at] - correlations[at]
            loss += w * (gap - correlations[at] - self.stack.ridges[at] * w)
            length, slope = length + w * w, slope + gap * gap
            coef[j] = w * unit * self.stack.factors[at]
            bias -= coef[j] * self.stack.offsets[at]
            intercept -= coef[j] * self.stack.shifts[at]
        # A light row counts for little in the loss, so its own prediction may be off by more.
        cdef double lightness = max(
            self.stack.lightest[lane] * count / self.stack.weight[lane],
            1 / (LIGHT_ROW_REACH * LIGHT_ROW_REACH * (trace + 1)),
        )
        cdef double total = 1 if self.form.is_centred else self.stack.target_variance(lane)
        gap = error * error * length + slope * self.form.is_stacked
        if not gap * trace <= KEPT_ACCURACY * KEPT_ACCURACY * lightness * total:
            return False

        cdef double df = count - self.stack.rank[lane] - self.form.is_centred
        cdef bint has_errors = self.form.has_errors and df > 0 and (
            slope * trace + bias_error * bias_error <= STD_ERROR_ACCURACY * STD_ERROR_ACCURACY
        )
        if has_errors and unit > 0 and error * length > LOSS_ACCURACY * loss:
            if self.stops[lane] < 0:
                return False
            loss = self.loss_on_rows(lane, bias) / (unit * unit)
        loss = max(loss, 0.0) + bias_error * bias_error
        total = total if not self.form.is_centred and self.stack.spans_constant(lane) else 1
        bias = bias + self.stack.shifts[target] if self.form.is_centred else 0
        self.r_squared[fit] = 1 - loss / total if unit > 0 and total > 0 else NAN
        self.intercept[fit] = bias + intercept if self.form.is_centred else 0
        loss = loss / df if has_errors else NAN
        for j in range(n):
            at = j * LANES + lane
            self.coef[fit, j] = coef[j]
            self.std_error[fit, j] = (
                sqrt(loss * self.stack.inverse[at]) * unit * self.stack.factors[at]
            )
            coef[n + j] = self.stack.shifts[at] * self.form.is_centred
            coef[2 * n + j] = 0
        coef[3 * n] = bias
        if self.stack.rank[lane] < n and not (self.form.l1 or self.form.l2):
            if not self.stack.find_null(lane, coef + 2 * n) and self.form.is_centred:
                self.intercept[fit] = NAN
            for j in range(n):
                if coef[2 * n + j] != 0:
                    self.coef[fit, j] = self.std_error[fit, j] = NAN
        if self.lines is not None:
            memcpy(&self.lines[fit, 0], coef, (3 * n + 1) * sizeof(double))
        return True

    cdef inline void write_nothing(self, Py_ssize_t fit) noexcept nogil:
        cdef Py_ssize_t j
        self.intercept[fit] = self.r_squared[fit] = NAN
        for j in range(self.n_features):
            self.coef[fit, j] = self.std_error[fit, j] = NAN

    cdef double loss_on_rows(self, int lane, double bias) except? -1 nogil:
        """Sum the residuals' squares, for a fit so nearly perfect that the moments cancel."""
        cdef Py_ssize_t place, row, j, n = self.n_features
        cdef const double* shifts = self.stack.shifts + lane
        cdef double residual, weight, total = 0
        if not self.form.is_centred:
            bias = -shifts[n * LANES]
            for j in range(n):
                bias += self.line.data[j] * shifts[j * LANES]
        for place in range(self.starts[lane], self.stops[lane]):
            row = self.row_at(place)
            residual = self.rows.less(n, row, shifts[n * LANES]) - bias
            for j in range(n):
                residual -= self.line.data[j] * self.rows.less(j, row, shifts[j * LANES])
            weight = self.rows.weight_of(row)
            total += weight * residual * residual if weight > 0 and isfinite(residual) else 0
        self.count_work((self.stops[lane] - self.starts[lane]) * (n + 4))
        return total / self.stack.weight[lane]
