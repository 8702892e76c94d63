# The search for a subject's etas. They are written eta = L z, with L the Cholesky factor of omega, so nothing is
# inverted and a variance may be zero. The search minimises deviance + z'z by Newton steps with a line search.

cdef enum:
    MAX_MODE_STEPS = 200
    MAX_HALVINGS = 14

cdef double NEARLY_THERE = 3e-3  # a Newton decrement from which one more step nearly always suffices
cdef double LONGEST_STEP = 2  # in standard deviations

cdef struct Mode:
    Expansion expansion
    int q
    double value, decrement, tolerance
    double* root  # L
    double* z
    double* trial
    double* step  # Newton's, from z
    double* eta
    double* gradient  # of the deviance, by the etas
    double* hessian
    double* information
    double* factor  # the Cholesky root of the last curvature in z
    double* product
    double* vector
    double* square


cdef int set_up_mode(Mode* m, Arena arena, int q) except -1:
    m.z, m.trial, m.step, m.eta = arena.doubles(q), arena.doubles(q), arena.doubles(q), arena.doubles(q)
    m.gradient, m.vector = arena.doubles(q), arena.doubles(q)
    m.root, m.hessian, m.information = arena.doubles(q * q), arena.doubles(q * q), arena.doubles(q * q)
    m.factor, m.product, m.square = arena.doubles(q * q), arena.doubles(q * q), arena.doubles(q * q)
    return 0


cdef bint factor_curvature(Mode* m, const double* in_eta, double scale, double ridge) noexcept nogil:
    """Factorises scale L' in_eta L + (2 + ridge) I."""
    cdef int a, b, k, q = m.q
    cdef double total
    for a in range(q):
        multiply_transposed(m.root, in_eta + a * q, q, m.product + a * q)
    for a in range(q):
        for b in range(a + 1):
            total = 0
            for k in range(a, q):
                total += m.root[k * q + a] * m.product[k * q + b]
            m.square[a * q + b] = scale * total
    return cholesky(m.square, q, 2 + ridge, m.factor)


cdef bint factor_descent(Mode* m, bint exact) noexcept nogil:
    """The exact curvature if wanted and positive; else the information, damped until it is positive."""
    cdef double ridge = 0
    if exact and factor_curvature(m, m.hessian, 1, 0):
        return True
    information(&m.expansion, m.information)
    while not factor_curvature(m, m.information, 2, ridge) and ridge < INFINITY:
        ridge = 4 * ridge + 1
    if ridge:
        factor_curvature(m, m.information, 2, 2 * ridge)
    return False


cdef void newton_step(Mode* m) noexcept nogil:
    """With the curvature last factorised."""
    cdef int a
    multiply_transposed(m.root, m.gradient, m.q, m.vector)
    for a in range(m.q):
        m.step[a] = m.vector[a] = -m.vector[a] - 2 * m.z[a]
    solve(m.factor, m.q, m.step)
    m.decrement = dot(m.vector, m.step, m.q)


cdef double try_point(Mode* m, const double* z, int p) noexcept nogil:
    multiply(m.root, z, m.q, m.eta)
    if not expand(&m.expansion, m.eta, p, -1, 0):
        return INFINITY
    return centre(m.expansion.deviance) + dot(z, z, m.q)


cdef void read_derivatives(Mode* m) noexcept nogil:
    cdef int a
    for a in range(m.q):
        m.gradient[a] = slope(&m.expansion.stencil, m.expansion.deviance, a)
    hessian_of(&m.expansion, m.expansion.deviance, 1, m.hessian)


cdef bint line_search(Mode* m, int* p) noexcept nogil:
    cdef double value, length = min(1, LONGEST_STEP / max_abs(m.step, m.q))
    cdef int a, _attempt
    for _attempt in range(MAX_HALVINGS):
        for a in range(m.q):
            m.trial[a] = m.z[a] + length * m.step[a]
        value = try_point(m, m.trial, p[0])
        if value <= m.value - 1e-4 * length * m.decrement + (m.expansion.spec.noise if length == 1 else 0):
            m.z, m.trial, m.value = m.trial, m.z, value
            return True
        length *= 0.3
        p[0] = 0
    return False


cdef bint find_mode(Mode* m, int directions, bint near, bint cold) noexcept nogil:
    """From m.z. Ends expanded in all `directions` at m.z, with a last small step left in m.step."""
    cdef int p = directions if near else 0, _iteration
    cdef double last_decrement = INFINITY
    cdef bint settled
    m.value = try_point(m, m.z, p)
    if m.value == INFINITY:
        return False
    for _iteration in range(MAX_MODE_STEPS):
        read_derivatives(m)
        # Far from the mode the exact curvature misleads, and the information is the steadier guide.
        factor_descent(m, not cold)
        newton_step(m)
        if cold and m.decrement < 1:
            cold = False
            factor_descent(m, True)
            newton_step(m)
        settled = m.decrement < m.tolerance or 0.5 * last_decrement < m.decrement < 10 * m.expansion.spec.noise
        if settled and p == directions:
            return True
        if settled or m.decrement < NEARLY_THERE:
            p = directions
        last_decrement = m.decrement
        if not line_search(m, &p):
            break
    # No step helps: the mode lies on a kink, as where a lag time meets an observation.
    m.value = try_point(m, m.z, directions)
    read_derivatives(m)
    factor_descent(m, True)
    memset(m.step, 0, m.q * sizeof(double))
    m.decrement = 0
    return m.value < INFINITY
