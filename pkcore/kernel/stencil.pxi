# Finite differences in lanes. The directions are a subject's etas, then the coordinates that the equations read.
# Lane 0 is the centre. Each direction has two lanes, up and down, and so has each pair of an eta with a later
# direction, moved together: enough for central first and mixed second differences.

cdef struct Inputs:  # how a program's input registers follow the cells
    const int* cells
    const int* directions  # among the coordinates that it reads; -1 if fixed
    const int* coordinates  # for each of those directions
    int n_directions

cdef struct Stencil:
    int q, size  # etas; all directions
    double* steps
    bint paired  # without the pairs there are only slopes


cdef inline int lanes_for(int q, int size) noexcept nogil:
    return 1 + 2 * size + q * (2 * size - q - 1)


cdef inline int pair_lane(const Stencil* s, int a, int later) noexcept nogil:
    return lanes_for(a, s.size) + 2 * (later - a - 1)


cdef inline void set_direction(const Stencil* s, vec* row, int x, double up, double down) noexcept nogil:
    cdef double* lanes = <double*>row
    cdef int other, lane
    lanes[1 + 2 * x], lanes[2 + 2 * x] = up, down
    for other in range(0 if not s.paired else s.size if x < s.q else s.q):
        if other != x:
            lane = pair_lane(s, min(x, other), max(x, other))
            lanes[lane], lanes[lane + 1] = up, down


cdef inline double centre(const vec* row) noexcept nogil:
    return (<const double*>row)[0]


cdef inline double slope(const Stencil* s, const vec* row, int x) noexcept nogil:
    cdef const double* lanes = <const double*>row
    return (lanes[1 + 2 * x] - lanes[2 + 2 * x]) / (2 * s.steps[x])


cdef inline double bend(const double* lanes, int first) noexcept nogil:
    return (lanes[first] - lanes[0]) + (lanes[first + 1] - lanes[0])


cdef inline double curvature(const Stencil* s, const vec* row, int a, int x) noexcept nogil:
    """The second derivative by eta `a` and direction `x`."""
    cdef const double* lanes = <const double*>row
    if a == x:
        return bend(lanes, 1 + 2 * a) / (s.steps[a] * s.steps[a])
    return (
        (bend(lanes, pair_lane(s, min(a, x), max(a, x))) - bend(lanes, 1 + 2 * a) - bend(lanes, 1 + 2 * x))
        / (2 * s.steps[a] * s.steps[x])
    )


cdef void lay_population(Walk* w, const Inputs* inputs, const Population* population) noexcept nogil:
    """The same in every lane, with etas of zero."""
    cdef int i
    for i in range(w.program.n_inputs):
        fill(register(w, i), w.width, population.values[inputs.cells[i]])
    fill(register(w, w.program.etas), w.program.n_etas * w.width, 0)


cdef void lay_inputs(
    Walk* w, const Stencil* s, const Inputs* inputs, const Population* population, int shifted, double shift
) noexcept nogil:
    """Centres the lanes on the population, moved by `shift` along the direction `shifted`."""
    cdef int i, cell, direction
    use_lanes(w, lanes_for(s.q if s.paired else 0, s.size))
    lay_population(w, inputs, population)
    for i in range(w.program.n_inputs):
        cell, direction = inputs.cells[i], inputs.directions[i]
        if direction >= 0 and direction == shifted:
            fill(register(w, i), w.width, population.values[cell] + shift * population.slopes[cell])
        if direction >= 0 and s.size > s.q:
            set_direction(s, register(w, i), s.q + direction, population.up[cell], population.down[cell])
