# The search for a subject's conditional mode: its empirical Bayes estimates (EBEs). The etas are written eta = L u,
# with L the Cholesky factor of omega and u the standardised etas, so nothing is inverted and a variance may be zero.
# The search minimises deviance + u'u by Newton steps with a line search.

cdef enum:
    MAX_APPROACH_STEPS = 30
    MAX_MODE_STEPS = 200
    MAX_SHORTENINGS = 14
    INVERSE_ITERATIONS = 10

cdef double NEARLY_THERE = 3e-3  # a Newton decrement from which one more step nearly always suffices
cdef double LONGEST_STEP = 2  # in standard deviations
cdef double SUFFICIENT_DECREASE = 1e-4  # Armijo's: the share of the promised fall that a step must deliver
cdef double SHORTEN_BY = 0.3
cdef double FIRST_RATE = 1e-2  # at which the decrements are taken to fall, until two have been seen
cdef double GUESS_MARGIN = 0.3  # of the tolerance, for a decrement that is only guessed
cdef double FORWARD_NOISE = 1e-8  # the least decrement that forward differences can tell from zero
cdef double NOISE_MARGIN = 10  # a decrement within this many times the noise, which no longer halves, has settled

cdef double SHARP = 2e-3  # the most sharpness that differences of the deviance bear: see sharp.pxi

cdef enum Ending:
    FAILED, SETTLED, STUCK, TOO_SHARP

cpdef enum Accuracy:
    CORRECTED, ROUGH, SEARCH, FINAL  # for Objective.correction; far from the minimum; near it; and for results

cdef double[4] MODE_TOLERANCES = [1e-3, 1e-3, 1e-6, 1e-9]  # decrements, by accuracy
cdef double ROUGH_ODE_TOLERANCE = 1e-4
cdef double CLOSED_FORM_NOISE = 1e-9, NOISE_PER_TOLERANCE = 100  # what the solver leaves in one subject's deviance

cdef struct ConditionalMode:
    Expansion expansion
    int q
    double value, decrement, tolerance, noise
    double* omega_factor  # L
    double* u
    double* trial
    double* step  # Newton's, from u
    double* eta
    double* gradient  # of the deviance, by the etas
    double* hessian
    double* information
    double* u_hessian  # of the whole, by u: the last that was factorised
    double* u_factor  # its Cholesky factor
    double* product
    double* vector
    double* change


cdef void set_up_mode(ConditionalMode* m, Memory* memory, int q) noexcept nogil:
    m.u, m.trial, m.step, m.eta = doubles(memory, q), doubles(memory, q), doubles(memory, q), doubles(memory, q)
    m.gradient, m.vector, m.change = doubles(memory, q), doubles(memory, q), doubles(memory, q)
    m.omega_factor, m.hessian, m.information = doubles(memory, q * q), doubles(memory, q * q), doubles(memory, q * q)
    m.u_factor, m.product, m.u_hessian = doubles(memory, q * q), doubles(memory, q * q), doubles(memory, q * q)


cdef void turn_to(ConditionalMode* m, const Population* population, int subject) noexcept nogil:
    cdef Expansion* e = &m.expansion
    cdef const Specification* spec = e.spec
    cdef const double* omega_factor = population.values + spec.first_omega
    cdef int a, b, q = spec.first_active[subject + 1] - spec.first_active[subject]
    cdef double sd
    e.population, e.subject, e.active = population, subject, spec.active + spec.first_active[subject]
    e.n_rows = spec.program.first_rows[subject + 1] - spec.program.first_rows[subject]
    m.q = e.stencil.q = q
    e.by_chain_rule = False
    for a in range(q):
        for b in range(q):
            m.omega_factor[a * q + b] = omega_factor[e.active[a] * spec.n_etas + e.active[b]]
        sd = sqrt(dot(m.omega_factor + a * q, m.omega_factor + a * q, q))
        e.stencil.steps[a] = STEP * max(sd, spec.least_sds[e.active[a]])
    for a in range(spec.inputs.n_directions):
        e.stencil.steps[q + a] = STEP


cdef inline double ode_tolerance(const Specification* spec, Accuracy accuracy) noexcept nogil:
    return ROUGH_ODE_TOLERANCE if accuracy <= ROUGH else spec.program.relative_tolerance


cdef inline double noise_at(const Specification* spec, Accuracy accuracy) noexcept nogil:
    return CLOSED_FORM_NOISE if spec.program.solver < AUTOMATIC else NOISE_PER_TOLERANCE * ode_tolerance(spec, accuracy)


cdef void set_accuracy(ConditionalMode* m, Accuracy accuracy) noexcept nogil:
    cdef Expansion* e = &m.expansion
    m.tolerance, m.noise = MODE_TOLERANCES[<int>accuracy], noise_at(e.spec, accuracy)
    e.walk.ode.size.relative = ode_tolerance(e.spec, accuracy)
    e.extent = PAIRED if accuracy <= ROUGH else SYMMETRIC


cdef bint factor_hessian(ConditionalMode* m, const double* in_eta, double scale, double ridge) noexcept nogil:
    """Factorises scale L' in_eta L + (2 + ridge) I."""
    cdef int a, b, k, q = m.q
    cdef double total
    for a in range(q):
        multiply_transposed(m.omega_factor, in_eta + a * q, q, m.product + a * q)
    for a in range(q):
        for b in range(a + 1):
            total = 0
            for k in range(a, q):
                total += m.omega_factor[k * q + a] * m.product[k * q + b]
            m.u_hessian[a * q + b] = m.u_hessian[b * q + a] = scale * total
        m.u_hessian[a * q + a] += 2 + ridge
    return cholesky(m.u_hessian, q, 0, m.u_factor)


cdef void factor_information(ConditionalMode* m) noexcept nogil:
    """Damped where it is not positive, as Laplace's may not be."""
    cdef double ridge = 0
    information(&m.expansion, m.information)
    while not factor_hessian(m, m.information, 2, ridge) and ridge < INFINITY:
        ridge = 4 * ridge + 1
    if ridge:
        factor_hessian(m, m.information, 2, 2 * ridge)


cdef void newton_step(ConditionalMode* m) noexcept nogil:
    """With the Hessian last factorised."""
    cdef int a
    multiply_transposed(m.omega_factor, m.gradient, m.q, m.vector)
    for a in range(m.q):
        m.step[a] = m.vector[a] = -m.vector[a] - 2 * m.u[a]
    solve(m.u_factor, m.q, m.step)
    m.decrement = dot(m.vector, m.step, m.q)


cdef void aim_down_from_saddle(ConditionalMode* m) noexcept nogil:
    """A unit step along the most negative curvature, which inverse iteration finds."""
    cdef double size, ridge = 1e-3
    cdef int a, _iteration
    while not factor_hessian(m, m.hessian, 1, ridge) and ridge < INFINITY:
        ridge *= 2
    for a in range(m.q):
        m.step[a] = 1 + 0.1 * a
    for _iteration in range(INVERSE_ITERATIONS):
        solve(m.u_factor, m.q, m.step)
        size = max_abs(m.step, m.q) * (-1 if dot(m.step, m.vector, m.q) < 0 else 1)
        for a in range(m.q):
            m.step[a] /= size
    m.decrement = NEARLY_THERE


cdef double try_point(ConditionalMode* m, const double* u, int p) noexcept nogil:
    multiply(m.omega_factor, u, m.q, m.eta)
    if not expand(&m.expansion, m.eta, p):
        return INFINITY
    return centre(m.expansion.deviance) + dot(u, u, m.q)


cdef void read_derivatives(ConditionalMode* m) noexcept nogil:
    cdef int a
    for a in range(m.q):
        m.gradient[a] = slope(&m.expansion.stencil, m.expansion.deviance, a)
    if m.expansion.stencil.extent >= PAIRED:
        hessian_of(&m.expansion, m.expansion.deviance, 1, m.hessian)


cdef bint line_search(ConditionalMode* m, int* p) noexcept nogil:
    cdef double value, length = min(1, LONGEST_STEP / max_abs(m.step, m.q))
    cdef int a, _attempt
    for _attempt in range(MAX_SHORTENINGS):
        for a in range(m.q):
            m.trial[a] = m.u[a] + length * m.step[a]
        value = try_point(m, m.trial, p[0])
        if value <= m.value - SUFFICIENT_DECREASE * length * m.decrement + (m.noise if length == 1 else 0):
            m.u, m.trial, m.value = m.trial, m.u, value
            return True
        length *= SHORTEN_BY
        p[0] = min(p[0], 0)
    return False


cdef void approach(ConditionalMode* m, bint warm) noexcept nogil:
    """Gets close to the mode on slopes alone, which take far fewer lanes than second derivatives.

    A warm search refines the Hessian last factorised; a cold one trusts the information while it is far off.
    """
    cdef int a, p = SLOPES_ONLY, q = m.q, iteration
    cdef double rate, last_decrement = 0
    for iteration in range(MAX_APPROACH_STEPS):
        read_derivatives(m)
        if not warm and (iteration == 0 or m.decrement > 1):
            factor_information(m)
        elif iteration:
            multiply_transposed(m.omega_factor, m.gradient, q, m.change)
            for a in range(q):
                m.change[a] += 2 * m.u[a] + m.vector[a]
                m.trial[a] = m.u[a] - m.trial[a]
            bfgs_update(m.u_hessian, q, m.trial, m.change, False, m.vector)
            if not cholesky(m.u_hessian, q, 0, m.u_factor):
                return
        newton_step(m)
        # The next decrement is guessed from how fast they have been falling.
        rate = min(1, m.decrement / last_decrement) if iteration else FIRST_RATE
        if m.decrement * rate < GUESS_MARGIN * m.tolerance + FORWARD_NOISE:
            for a in range(q):
                m.u[a] += m.step[a]
            m.decrement = 0
            return
        last_decrement = m.decrement
        if not line_search(m, &p):
            return


cdef double row_sharpness(const Expansion* e, int row) noexcept nogil:
    """The most that one step of an eta adds to the squared weighted residual."""
    cdef double most = 0
    cdef int a
    for a in range(e.stencil.q):
        most = max(most, fabs(slope(&e.stencil, output(e.walk, row, RESIDUAL), a)) * e.stencil.steps[a])
    return most * most / centre(output(e.walk, row, VARIANCE))


cdef double sharpness(const Expansion* e) noexcept nogil:
    cdef double total = 0
    cdef int row
    for row in range(e.n_rows):
        total += row_sharpness(e, row)
    return total


cdef inline bint is_too_sharp(const Expansion* e) noexcept nogil:
    """The deviance's own second differences are the quicker test."""
    cdef double most = 0
    cdef int a
    for a in range(e.stencil.q):
        most = max(most, fabs(second_difference(&e.stencil, e.deviance, a)))
    return most > SHARP and not e.by_chain_rule and sharpness(e) > sharpest_borne(e.spec)


cdef inline double sharpest_borne(const Specification* spec) noexcept nogil:
    """Correlated observations have no chain rule, so they bear an error of about a hundredth of the sharpness."""
    return 100 * SHARP if spec.n_loadings else SHARP


cdef Ending newton_search(ConditionalMode* m, int directions, bint near, bint warm) noexcept nogil:
    cdef int p = directions if near else 0, _iteration
    cdef double last_decrement = INFINITY
    cdef bint settled, convex
    if not near and (warm or not needs_pairs(m.expansion.spec)):
        m.value = try_point(m, m.u, SLOPES_ONLY)
        if m.value == INFINITY:
            return FAILED
        approach(m, warm)
        p = directions if m.decrement < NEARLY_THERE else 0
    m.value = try_point(m, m.u, p)
    if m.value == INFINITY:
        return FAILED
    for _iteration in range(MAX_MODE_STEPS):
        if is_too_sharp(&m.expansion):
            return TOO_SHARP
        read_derivatives(m)
        convex = factor_hessian(m, m.hessian, 1, 0)
        if not convex:
            factor_information(m)
        newton_step(m)
        if not convex and m.decrement < NEARLY_THERE:
            aim_down_from_saddle(m)
        settled = m.decrement < m.tolerance or 0.5 * last_decrement < m.decrement < NOISE_MARGIN * m.noise
        if settled and p == directions:
            return SETTLED
        if settled or m.decrement < NEARLY_THERE:
            p = directions
        last_decrement = m.decrement
        if not line_search(m, &p):
            break
    # No step helps: the mode lies on a kink, as where a lag time meets an observation.
    m.value = try_point(m, m.u, directions)
    read_derivatives(m)
    memset(m.step, 0, m.q * sizeof(double))
    m.decrement = 0
    return STUCK if m.value < INFINITY else FAILED
