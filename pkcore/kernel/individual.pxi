# One subject's objective, and its gradient by the implicit function theorem: with no further search for the etas.

cdef double LARGEST_CORRECTION = 1e-2  # beyond this the curvature is nearly singular, and no guide

cdef struct Point:  # the objective at one place in the search
    double value
    double* x
    double* gradient
    double* objectives  # by subject, and last the prior's
    double* gradients
    double* etas
    double* subpopulations
    double* memory  # by subject and subpopulation: z, then the deviance's slopes and curvatures, for a warm start

cdef struct Request:
    const Population* population
    const Point* source  # null for a cold start
    Point* target
    const double* weights
    const double* moves  # from the source: by direction, then the shift of each eta
    const double* other_starts  # in z, to look for a deeper mode
    int n_other_starts
    double margin  # by which another mode must be deeper than the first
    double tolerance
    bint near, with_gradient

cdef struct Individual:
    Mode mode
    double* spread  # L (I + L' M L)^-1 L', the etas' conditional covariance
    double* half_spread  # that without its last factor
    double* slopes  # of the log determinant, by direction
    double* adjoint
    double* pull
    double* best
    double* gradient


cdef inline int memory_size(const Specification* spec) noexcept nogil:
    return spec.most_active * (2 + spec.most_active + spec.inputs.n_directions)


cdef int set_up_individual(Individual* s, Arena arena, const Specification* spec, Walk* walk) except -1:
    cdef int q = spec.most_active
    set_up_expansion(&s.mode.expansion, arena, spec, walk)
    s.spread, s.half_spread = arena.doubles(q * q), arena.doubles(q * q)
    s.slopes, s.gradient = arena.doubles(q + spec.inputs.n_directions), arena.doubles(spec.n_coordinates)
    s.adjoint, s.pull, s.best = arena.doubles(q), arena.doubles(q), arena.doubles(q)
    return set_up_mode(&s.mode, arena, q)


cdef void turn_to(Mode* m, const Population* population, int subject) noexcept nogil:
    cdef Expansion* e = &m.expansion
    cdef const Specification* spec = e.spec
    cdef const double* root = population.values + spec.omega_cells
    cdef int a, b, q = spec.first_active[subject + 1] - spec.first_active[subject]
    e.population, e.subject, e.active = population, subject, spec.active + spec.first_active[subject]
    e.n_rows = spec.program.first_rows[subject + 1] - spec.program.first_rows[subject]
    m.q = e.stencil.q = q
    for a in range(q):
        for b in range(q):
            m.root[a * q + b] = root[e.active[a] * spec.n_etas + e.active[b]]
        e.stencil.steps[a] = STEP * max(sqrt(dot(m.root + a * q, m.root + a * q, q)), spec.least_spreads[e.active[a]])
    for a in range(spec.inputs.n_directions):
        e.stencil.steps[q + a] = STEP


cdef void remember(Mode* m, double* memory) noexcept nogil:
    """Keeps z, and the deviance as a quadratic: its gradient at etas of zero, Hessian and cross terms."""
    cdef const Expansion* e = &m.expansion
    cdef int a, k, q = m.q, p = e.spec.inputs.n_directions
    cdef double* cross = memory + q * (2 + q)
    memcpy(memory + 2 * q, m.hessian, q * q * sizeof(double))
    for a in range(q):
        memory[a] = m.z[a] + m.step[a]
        memory[q + a] = m.gradient[a] - dot(m.hessian + a * q, m.eta, q)
        for k in range(p):
            cross[a * p + k] = curvature(&e.stencil, e.deviance, a, q + k) if e.stencil.size > q else 0


cdef bint warm_start(Mode* m, const double* memory, const double* moves) noexcept nogil:
    """Sets z to the mode of the remembered quadratic under the new parameters; false if it has none."""
    cdef int a, q = m.q, p = m.expansion.spec.inputs.n_directions
    cdef double reach
    memcpy(m.z, memory, q * sizeof(double))
    if not factor_curvature(m, memory + 2 * q, 1, 0):
        return False
    for a in range(q):
        m.eta[a] = dot(m.root + a * q, m.z, q) + moves[p + m.expansion.active[a]]
    for a in range(q):
        m.gradient[a] = (
            memory[q + a] + dot(memory + (2 + a) * q, m.eta, q) + dot(memory + q * (2 + q) + a * p, moves, p)
        )
    newton_step(m)
    reach = min(1, LONGEST_STEP / max_abs(m.step, q))
    for a in range(q if isfinite(m.decrement) else 0):
        m.z[a] += reach * m.step[a]
    return True


cdef bint search(Individual* s, const Request* request, const double* memory, int p) noexcept nogil:
    cdef Mode* m = &s.mode
    cdef const Expansion* e = &m.expansion
    cdef double depth, deepest = INFINITY
    cdef int a, start, final = 0 if request.n_other_starts else p
    cdef bint warm, found = False
    if memory:
        warm = warm_start(m, memory, request.moves)
        found = find_mode(m, final, warm and request.near, warm)
    if not found:
        memset(m.z, 0, m.q * sizeof(double))
        found = find_mode(m, final, False, False)
    if not request.n_other_starts:
        return found
    for start in range(request.n_other_starts + 1):
        # The mode that holds the most probability; but near its end a Laplace mode's determinant is an artefact.
        depth = m.value + (log_determinant(s) if e.spec.method != LAPLACE else 0) if found else INFINITY
        if depth < deepest:
            deepest = depth - (2e-3 if start else request.margin)
            memcpy(s.best, m.z, m.q * sizeof(double))
        if start < request.n_other_starts:
            for a in range(m.q):
                m.z[a] = request.other_starts[start * e.spec.n_etas + e.active[a]]
            found = find_mode(m, 0, False, False)
    memcpy(m.z, s.best, m.q * sizeof(double))
    return deepest < INFINITY and find_mode(m, p, True, True)


cdef bint linearise_at_zero(Mode* m, int p) noexcept nogil:
    """The first-order method is one scoring step from etas of zero, taken on trust."""
    cdef int i
    memset(m.z, 0, m.q * sizeof(double))
    m.value = try_point(m, m.z, p)
    if m.value == INFINITY:
        return False
    read_derivatives(m)
    factor_information(m)
    newton_step(m)
    for i in range(m.q * m.q):
        m.hessian[i] = 2 * m.information[i]
    return True


cdef double log_determinant(Individual* s) noexcept nogil:
    """Of I + L' M L, where M is the information; also sets the spreads."""
    cdef Mode* m = &s.mode
    cdef int a, q = m.q
    cdef double product = 1
    information(&m.expansion, m.information)
    if not factor_curvature(m, m.information, 2, 0):
        return INFINITY
    for a in range(q * q):
        s.half_spread[a] = 2 * m.root[a]
    for a in range(q):
        product *= 2 * m.factor[a * q + a] * m.factor[a * q + a]
        solve(m.factor, q, s.half_spread + a * q)
        multiply(m.root, s.half_spread + a * q, q, s.spread + a * q)
    return -log(product)


cdef double differentiate(Individual* s, const double* memory) noexcept nogil:
    """Fills s.gradient. Returns what the last step in the etas adds to the log determinant."""
    cdef Mode* m = &s.mode
    cdef Expansion* e = &m.expansion
    cdef const Specification* spec = e.spec
    cdef int a, b, k, cell, q = m.q, p = spec.inputs.n_directions
    cdef bint first_order = spec.method == FIRST_ORDER
    cdef double* shift = m.trial
    cdef double correction, score, by_eta
    memset(s.gradient, 0, spec.n_coordinates * sizeof(double))
    for k in range(p):
        s.gradient[spec.inputs.coordinates[k]] = slope(&e.stencil, e.deviance, q + k)
    multiply(m.root, m.step, q, shift)
    if first_order:
        for a in range(q):
            for b in range(q):
                s.spread[a * q + b] += shift[a] * shift[b]
    if not factor_curvature(m, m.hessian, 1, 0):
        factor_curvature(m, m.information, 2, 0)
    if not needs_pairs(spec):
        information_slopes(e, s.spread, s.slopes)
    elif not probe_information(e, m.eta, s.spread, q if first_order else 0, p, m.square, s.slopes):
        return INFINITY
    if first_order:
        memset(s.slopes, 0, q * sizeof(double))
    correction = dot(s.slopes, shift, q)
    # The adjoint carries the log determinant's dependence on the mode back to whatever moves the mode.
    multiply_transposed(m.root, s.slopes, q, s.adjoint)
    solve(m.factor, q, s.adjoint)
    multiply(m.root, s.adjoint, q, s.pull)
    for k in range(p):
        s.gradient[spec.inputs.coordinates[k]] += s.slopes[q + k]
        for a in range(q):
            s.gradient[spec.inputs.coordinates[k]] += memory[q * (2 + q) + a * p + k] * (shift[a] - s.pull[a])
    for a in range(q):
        score = m.gradient[a] + dot(m.hessian + a * q, shift, q)
        by_eta = score + s.slopes[a] - dot(m.hessian + a * q, s.pull, q)
        cell = spec.shifts[e.active[a]].cell
        if cell >= 0:
            s.gradient[spec.cells[cell].coordinate] = by_eta * shift_slope(spec.shifts + e.active[a], e.population)
        multiply_transposed(s.half_spread, m.information + a * q, q, m.vector)
        for b in range(a + 1):
            cell = spec.omega_cells + e.active[a] * spec.n_etas + e.active[b]
            if spec.cells[cell].coordinate >= 0:
                s.gradient[spec.cells[cell].coordinate] += e.population.slopes[cell] * (
                    by_eta * memory[b] - score * s.adjoint[b] + 2 * m.vector[b]
                )
    return max(-LARGEST_CORRECTION, min(LARGEST_CORRECTION, correction))


cdef double subpopulation_objective(Individual* s, const Request* request, Py_ssize_t at) noexcept nogil:
    cdef Mode* m = &s.mode
    cdef const Specification* spec = m.expansion.spec
    cdef int p = spec.inputs.n_directions if request.with_gradient else 0
    cdef double value
    hold_variances(&m.expansion, p, -1, 0)
    if spec.method == FIRST_ORDER:
        if not linearise_at_zero(m, p):
            return INFINITY
    elif not search(s, request, request.source.memory + at if request.source else NULL, p):
        return INFINITY
    remember(m, request.target.memory + at)
    value = m.value - 0.5 * m.decrement + log_determinant(s)
    if request.with_gradient and value < INFINITY:
        value += differentiate(s, request.target.memory + at)
        if not isfinite(dot(s.gradient, s.gradient, spec.n_coordinates)):
            return INFINITY
    return value if isfinite(value) else INFINITY


cdef void evaluate_subject(Individual* s, const Request* request, int subject) noexcept nogil:
    """A mixture's subpopulations, whose terms include their probabilities, add up as likelihoods."""
    cdef Expansion* e = &s.mode.expansion
    cdef const Specification* spec = e.spec
    cdef Point* target = request.target
    cdef double* gradient = target.gradients + <Py_ssize_t>subject * spec.n_coordinates
    cdef const double* root = request.population.values + spec.omega_cells
    cdef double value, share, lowest = INFINITY, total = INFINITY
    cdef Py_ssize_t at
    cdef int i, b, subpopulation
    turn_to(&s.mode, request.population, subject)
    s.mode.tolerance = request.tolerance
    memset(gradient, 0, spec.n_coordinates * sizeof(double))
    for subpopulation in range(spec.n_subpopulations):
        e.subpopulation = subpopulation
        at = (<Py_ssize_t>subject * spec.n_subpopulations + subpopulation) * memory_size(spec)
        value = subpopulation_objective(s, request, at)
        if value == INFINITY:
            total = INFINITY
            break
        total = min(total, value) - 2 * log(1 + exp(-0.5 * fabs(total - value))) if subpopulation else value
        share = exp(0.5 * (total - value)) if subpopulation else 1
        for i in range(spec.n_coordinates if request.with_gradient else 0):
            gradient[i] += share * (s.gradient[i] - gradient[i])
        if value < lowest:
            lowest, target.subpopulations[subject] = value, subpopulation + 1
            for i in range(spec.n_etas):
                value = 0
                for b in range(s.mode.q):
                    value += root[i * spec.n_etas + e.active[b]] * target.memory[at + b]
                target.etas[<Py_ssize_t>subject * spec.n_etas + i] = value
    target.objectives[subject] = total if e.n_rows else 0
