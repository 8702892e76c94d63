# Small dense matrices, by rows. At these sizes a call into LAPACK costs more than the arithmetic.

cdef inline void factorise(vec* a, int n) noexcept nogil:
    """LU in each lane, leaving reciprocal pivots on the diagonal. Lanes cannot pivot apart, so none does."""
    cdef int i, j, k
    cdef vec ratio
    for k in range(n):
        # A vanishing pivot must leave zeros zero and make anything else conspicuous.
        a[k * n + k] = splat(1) / blend(equal(a[k * n + k], splat(0)), splat(1e-100), a[k * n + k])
        for i in range(k + 1, n):
            ratio = a[i * n + k] * a[k * n + k]
            a[i * n + k] = ratio
            for j in range(k + 1, n):
                a[i * n + j] -= ratio * a[k * n + j]


cdef inline void eliminate(const vec* lu, int n, vec* x, int stride) noexcept nogil:
    cdef int i, k
    for i in range(1, n):
        for k in range(i):
            x[i * stride] -= lu[i * n + k] * x[k * stride]


cdef inline void solve_lanes(const vec* lu, int n, vec* x, int stride) noexcept nogil:
    cdef int i, k
    eliminate(lu, n, x, stride)
    for i in range(n - 1, -1, -1):
        for k in range(i + 1, n):
            x[i * stride] -= lu[i * n + k] * x[k * stride]
        x[i * stride] *= lu[i * n + i]


cdef inline double dot(const double* a, const double* b, int n) noexcept nogil:
    cdef int i
    cdef double total = 0
    for i in range(n):
        total += a[i] * b[i]
    return total


cdef inline double max_abs(const double* a, int n) noexcept nogil:
    cdef int i
    cdef double found = 0
    for i in range(n):
        found = max(found, fabs(a[i]))
    return found


cdef inline void multiply(const double* a, const double* x, int n, double* out) noexcept nogil:
    cdef int i
    for i in range(n):
        out[i] = dot(a + i * n, x, n)


cdef inline void multiply_transposed(const double* a, const double* x, int n, double* out) noexcept nogil:
    cdef int i, k
    cdef double total
    for i in range(n):
        total = 0
        for k in range(n):
            total += a[k * n + i] * x[k]
        out[i] = total


cdef bint cholesky(const double* a, int n, double ridge, double* root) noexcept nogil:
    """The lower root of a + ridge I, with reciprocals on its diagonal; false unless that is positive definite."""
    cdef int i, j
    cdef double rest
    for i in range(n):
        for j in range(i):
            root[i * n + j] = (a[i * n + j] - dot(root + i * n, root + j * n, j)) * root[j * n + j]
        rest = a[i * n + i] + ridge - dot(root + i * n, root + i * n, i)
        if not 0 < rest < INFINITY:
            return False
        root[i * n + i] = 1 / sqrt(rest)
    return True


cdef void update_curvature(
    double* curvature, int n, const double* move, double* change, bint rescale, double* bent
) noexcept nogil:
    """BFGS with Powell's damping, from a move and the gradient's change over it. `bent` is scratch."""
    cdef double expected, found, scale = 1, share = 1
    cdef int j, k
    multiply(curvature, move, n, bent)
    expected, found = dot(move, bent, n), dot(move, change, n)
    if not expected > 0:
        return
    if rescale and found < 0.7 * expected:
        scale = max(0.3, found / expected)
    if found < 0.2 * scale * expected:
        share = 0.8 * scale * expected / (scale * expected - found)
    for k in range(n):
        change[k] = share * change[k] + (1 - share) * scale * bent[k]
    expected, found = 1 / expected, 1 / dot(move, change, n)
    for j in range(n):
        for k in range(n):
            curvature[j * n + k] = (
                scale * (curvature[j * n + k] - bent[j] * bent[k] * expected) + change[j] * change[k] * found
            )


cdef void solve(const double* root, int n, double* x) noexcept nogil:
    cdef int i
    for i in range(n):
        x[i] = (x[i] - dot(root + i * n, x, i)) * root[i * n + i]
    solve_transposed(root, n, x)


cdef inline void solve_transposed(const double* root, int n, double* x) noexcept nogil:
    cdef int i, k
    for i in range(n - 1, -1, -1):
        x[i] *= root[i * n + i]
        for k in range(i):
            x[k] -= root[i * n + k] * x[i]
