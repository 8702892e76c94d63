# The objective over all subjects, shared among threads. Sums run in subject order, whatever the threads did.

cdef double NEAR = 0.015  # in every coordinate: from so close, a warm start needs only Newton's steps
cdef double NEAR_ENOUGH = 3  # the same for a CORRECTED evaluation, over the square of the etas that make its steps dear


cdef class Worker:
    cdef SubjectTerm term
    cdef Workspace space
    cdef Arena arena

    def __init__(self, Likelihood likelihood, int least_lanes=BLOCK):
        cdef const Specification* spec = &likelihood.spec
        cdef int lanes = lanes_for(spec.most_active, spec.most_active + spec.inputs.n_directions, SYMMETRIC)
        self.space = workspace_for(spec.program, max(lanes, least_lanes))
        self.arena, self.space.walk.ode.cancelled = Arena(), &likelihood.cancelled
        cdef Memory memory = Memory(NULL, 0)
        set_up_term(&self.term, &memory, spec, &self.space.walk)
        memory = self.arena.allocate(memory)
        set_up_term(&self.term, &memory, spec, &self.space.walk)


cdef double add_up(
    const Specification* spec, const Point* point, const double* weights, double* gradient
) noexcept nogil:
    cdef int i, k, size = spec.n_coordinates
    cdef double value = 0
    memset(gradient, 0, size * sizeof(double))
    for i in range(spec.program.n_subjects + 1):
        if weights[i]:
            value += weights[i] * point.objectives[i]
            for k in range(size):
                gradient[k] += weights[i] * point.gradients[<Py_ssize_t>i * size + k]
    return value


cdef class Objective:
    """Evaluates a likelihood, one point at a time, on the calling thread and `helpers` more from `pool`."""

    cdef Likelihood likelihood
    cdef const Specification* spec
    cdef Worker worker
    cdef Workspace prior_space
    cdef list helpers
    cdef object pool
    cdef Arena arena
    cdef Population population
    cdef Request request
    cdef const Point* source  # null for a cold start
    cdef Point* target
    cdef double* moves
    cdef double* prior_steps
    cdef int tickets
    cdef bint threaded, failed, has_kinks
    cdef readonly bint is_exhausted  # the last point is as far as this objective can be trusted
    cdef readonly long evaluations
    cdef readonly object correction  # of a CORRECTED evaluation: a constant, and a slope by each coordinate
    cdef const double* corrections

    def __init__(self, Likelihood likelihood, pool=None, int helpers=0):
        cdef Arena arena = Arena()
        cdef int n = likelihood.spec.n_elements
        self.likelihood, self.spec, self.pool, self.arena = likelihood, &likelihood.spec, pool, arena
        self.worker, self.helpers = self.new_worker(), [self.new_worker() for _ in range(helpers)]
        self.threaded, self.has_kinks = helpers > 0, self.spec.has_kinks
        self.population = Population(arena.doubles(n), arena.doubles(n), arena.doubles(n), arena.doubles(n))
        self.moves = arena.doubles(self.spec.inputs.n_directions + self.spec.n_etas)
        self.correction = np.zeros(1 + self.spec.n_coordinates)
        self.corrections = address(self.correction)
        self.request.population, self.request.moves = &self.population, self.moves
        if likelihood.prior:
            self.prior_steps = <double*>arena.hold(np.full(self.spec.n_coordinates, STEP), np.float64)
            self.prior_space = workspace_for(&likelihood.prior.program, lanes_for(0, self.spec.n_coordinates, CENTRAL))

    cdef Worker new_worker(self):
        return Worker(self.likelihood)

    cdef double noise(self) noexcept nogil:
        return noise_at(self.spec, self.request.accuracy) * sqrt(self.spec.program.n_subjects)

    cdef bint visit(self, Worker worker, int subject) noexcept nogil:
        """False if the subject fails."""
        evaluate_subject(
            &worker.term, &self.request, subject, slot_of(self.target, self.spec, subject),
            slot_of(self.source, self.spec, subject).memory if self.source else NULL
        )
        return self.target.objectives[subject] < INFINITY

    cdef void take_subjects(self, Worker worker) noexcept nogil:
        cdef int subject = next_ticket(&self.tickets)
        while subject < self.spec.program.n_subjects and not (self.failed or self.likelihood.cancelled):
            if self.request.weights[subject] and not self.visit(worker, subject):
                self.failed = True
            subject = next_ticket(&self.tickets)

    def work(self, Worker worker):
        with nogil:
            self.take_subjects(worker)

    cdef int visit_all(self) except -1 nogil:
        self.tickets, self.failed = 0, False
        if self.threaded:
            with gil:
                self.share()
        else:
            self.take_subjects(self.worker)
        return 0

    cdef void add_prior(self, Point* target) noexcept nogil:
        cdef const Inputs* inputs = &self.likelihood.prior_inputs
        cdef Walk* w = &self.prior_space.walk
        cdef Stencil stencil = Stencil(0, inputs.n_directions, self.prior_steps, CENTRAL, NULL)
        cdef Py_ssize_t k, n = self.spec.program.n_subjects
        lay_inputs(w, &stencil, inputs, &self.population, -1, 0)
        walk(w, 0, NULL)
        target.objectives[n] = centre(w.outputs)
        for k in range(inputs.n_directions):
            target.gradients[n * self.spec.n_coordinates + inputs.coordinates[k]] = slope(&stencil, w.outputs, k)

    cdef void set_last_term(self, Point* target) noexcept nogil:
        """The prior, and the correction."""
        cdef Py_ssize_t k, n = self.spec.program.n_subjects, size = self.spec.n_coordinates
        target.objectives[n] = 0
        memset(target.gradients + n * size, 0, size * sizeof(double))
        if self.prior_space is not None:
            self.add_prior(target)
        if self.request.accuracy == CORRECTED:
            target.objectives[n] += self.corrections[0] + dot(self.corrections + 1, target.x, size)
            for k in range(size):
                target.gradients[n * size + k] += self.corrections[1 + k]

    cdef int evaluate_at(self, const Point* source, Point* target) except -1 nogil:
        """At target.x, as self.request asks. The value is infinite if any subject fails."""
        cdef const Specification* spec = self.spec
        cdef double furthest = 0
        cdef int k, p = spec.inputs.n_directions
        place(&self.population, spec.elements, spec.n_elements, target.x)
        if source:
            for k in range(p):
                self.moves[k] = target.x[spec.inputs.coordinates[k]] - source.x[spec.inputs.coordinates[k]]
            for k in range(spec.n_etas):
                self.moves[p + k] = mu_change(spec.mu_references + k, spec.elements, source.x, target.x)
            for k in range(spec.n_coordinates):
                furthest = max(furthest, fabs(target.x[k] - source.x[k]))
        self.source, self.target, self.request.near = source, target, furthest < NEAR
        if self.request.accuracy == CORRECTED and furthest * spec.most_active * spec.most_active < NEAR_ENOUGH:
            self.request.near = True
        self.evaluations += 1
        self.visit_all()
        self.set_last_term(target)
        target.value = add_up(spec, target, self.request.weights, target.gradient)
        if self.failed or self.likelihood.cancelled or not isfinite(target.value):
            target.value = INFINITY
        return 0

    cdef int share(self) except -1:
        futures = [self.pool.submit(self.work, helper) for helper in self.helpers]
        try:
            self.work(self.worker)
        finally:
            for future in futures:
                if not future.cancel():
                    future.result()
        return 0

    cdef object ask(self, weights, Accuracy accuracy, bint with_gradient):
        """Returns what must stay alive during the request."""
        weights = np.ones(self.spec.program.n_subjects + 1) if weights is None else np.append(weights, 1.0)
        if len(weights) != self.spec.program.n_subjects + 1:
            raise ValueError("there must be one weight for each subject")
        self.request.weights, self.request.accuracy = address(weights), accuracy
        self.request.with_gradient, self.request.n_other_starts = with_gradient, 0
        return weights

    def evaluate(
        self, x, Evaluation source=None, weights=None, Accuracy accuracy=FINAL,
        const double[:, ::1] other_starts=None, double margin=SAME_DEPTH, bint with_gradient=True,
    ):
        cdef Evaluation result = Evaluation(self.likelihood)
        cdef const Point* start = NULL if source is None else &source.point
        result.x[:] = x
        weights = self.ask(weights, accuracy, with_gradient)
        if other_starts is not None and other_starts.size:
            self.request.other_starts, self.request.n_other_starts = &other_starts[0, 0], other_starts.shape[0]
            self.request.margin = margin
        with nogil:
            self.evaluate_at(start, &result.point)
        return result
