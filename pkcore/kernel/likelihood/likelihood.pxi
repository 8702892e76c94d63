# A likelihood and its evaluations, as Python holds them.

cdef struct Point:  # the objective at one value of the coordinates
    double value
    double* x
    double* gradient
    double* objectives  # by subject, and last the prior's
    double* gradients
    double* etas
    double* subpopulations
    double* memory


cdef inline Slot slot_of(const Point* point, const Specification* spec, Py_ssize_t subject) noexcept nogil:
    return Slot(
        point.objectives + subject, point.gradients + subject * spec.n_coordinates, point.etas + subject * spec.n_etas,
        point.subpopulations + subject, point.memory + subject * spec.n_subpopulations * memory_size(spec)
    )


cdef class Likelihood:
    """A `pkcore.estimation.problem.Problem`, laid out for the kernel. Threads may share one."""

    cdef Specification spec
    cdef Inputs prior_inputs, shift_inputs
    cdef Engine engine, prior, shifts
    cdef Arena arena
    cdef const int* leading  # an element of each coordinate
    cdef public bint cancelled

    def __init__(self, problem, elements):
        cdef Specification* spec = &self.spec
        cdef Arena arena = Arena()
        self.arena, self.engine = arena, problem.program.engine
        coordinates = elements["coordinate"]
        spec.program = &self.engine.program
        spec.inputs = self.inputs_of(problem.program, coordinates, problem.mu_references["element"])
        spec.method, spec.holds_variance = Method[problem.method], problem.holds_variance
        spec.has_other_term, spec.n_loadings = problem.has_other_term, problem.n_loadings
        spec.group_sizes, spec.largest_group = arena.integers(problem.group_sizes), problem.group_sizes.max(initial=0)
        counts = problem.active.sum(axis=1)
        spec.active = arena.integers(problem.active.nonzero()[1])
        spec.first_active = arena.integers([0, *counts.cumsum()])
        spec.has_kinks = len(problem.timing_etas)
        spec.may_bend = arena.integers([eta in problem.bending_etas for eta in range(problem.active.shape[1])])
        spec.least_sds = <double*>arena.hold(problem.least_sds, np.float64)
        spec.n_etas, spec.most_active = problem.active.shape[1], counts.max()
        spec.n_subpopulations = problem.n_subpopulations
        spec.elements, spec.n_elements = <Element*>arena.hold(elements, ELEMENT), len(elements)
        spec.first_omega = problem.n_thetas
        spec.mu_references = <MuReference*>arena.hold(problem.mu_references, MU_REFERENCE)
        spec.n_coordinates = coordinates.max(initial=-1) + 1
        self.leading = arena.integers([np.argmax(coordinates == k) for k in range(spec.n_coordinates)])
        if problem.prior:
            self.prior, self.prior_inputs = problem.prior.engine, self.inputs_of(problem.prior, coordinates, ())
        if problem.shifts:
            self.shifts, self.shift_inputs = problem.shifts.engine, self.inputs_of(problem.shifts, coordinates, ())

    cdef Inputs inputs_of(self, program, coordinates, without_lanes) except *:
        read = [-1 if element in without_lanes else coordinates[element] for element in program.elements]
        moving = sorted(set(read) - {-1})
        directions = [-1 if coordinate < 0 else moving.index(coordinate) for coordinate in read]
        cdef Arena arena = self.arena
        return Inputs(arena.integers(program.elements), arena.integers(directions), arena.integers(moving), len(moving))

    @property
    def address(self):
        return <size_t>&self.spec

    @property
    def noise(self):
        """What the solver leaves in one subject's deviance."""
        return noise_at(&self.spec, FINAL)

    def elements_at(self, const double[:, ::1] x):
        """For each row of x: every element's value, and its slope."""
        cdef double[:, :, ::1] out = np.zeros((4, x.shape[0], self.spec.n_elements))
        cdef Population population
        cdef int i
        for i in range(x.shape[0]):
            population = Population(&out[0, i, 0], &out[1, i, 0], &out[2, i, 0], &out[3, i, 0])
            place(&population, self.spec.elements, self.spec.n_elements, &x[i, 0])
        return np.asarray(out)[:2]

    def room(self, const double[:, ::1] x):
        """For each row of x: how far each coordinate is from its nearer bound."""
        cdef double[:, ::1] out = np.zeros((x.shape[0], x.shape[1]))
        cdef int i, k
        for i in range(x.shape[0]):
            for k in range(x.shape[1]):
                out[i, k] = room(self.spec.elements + self.leading[k], x[i, k], 0)
        return np.asarray(out)


cdef class Evaluation:
    """A Point, with its memory as arrays."""

    cdef Point point
    cdef readonly object x, gradient, objectives, gradients, etas, subpopulations, memory

    def __init__(self, Likelihood likelihood):
        cdef const Specification* spec = &likelihood.spec
        cdef int n = spec.program.n_subjects, size = spec.n_coordinates
        self.x, self.gradient, self.subpopulations = np.zeros(size), np.zeros(size), np.ones(n)
        self.objectives, self.gradients = np.zeros(n + 1), np.zeros((n + 1, size))
        self.etas, self.memory = np.zeros((n, spec.n_etas)), np.zeros((n, spec.n_subpopulations * memory_size(spec)))
        self.point = Point(
            INFINITY, address(self.x), address(self.gradient), address(self.objectives), address(self.gradients),
            address(self.etas), address(self.subpopulations), address(self.memory),
        )

    @property
    def value(self):
        return self.point.value

    @value.setter
    def value(self, double value):
        self.point.value = value
