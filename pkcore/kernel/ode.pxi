# Step control for ODEs. Lanes share their steps, so that differences between lanes are smooth, and each lane reads
# its own time from the interpolant. Until something changes the system, the steps run on past the observations.

cpdef enum Solver:
    CLOSED_FORM, EXPONENTIAL, AUTOMATIC, NONSTIFF, STIFF

cdef enum:
    MAX_STEPS = 100000  # between two events
    WORTH_SWITCHING = 10  # explicit steps still to go: trying the stiff method costs more than so many

# Amounts this far below their compartment's peak are held to an absolute error. An unobserved compartment matters
# only through the observed ones, whose own error control sees it.
cdef double OBSERVED_TAIL = 1e-6, UNOBSERVED_TAIL = 1e-2

cdef struct Ode:
    Stepper stepper
    Solver method
    double relative, absolute
    const int* observed  # by compartment
    const bint* cancelled  # if not null, another thread may set it to fail every lane
    bint reads_time
    bint running  # clear it when the amounts, inputs or parameters change
    bint stiff, stepped_stiffly
    int steps, patience, since_switch
    double start, end  # of the last step, since the origin
    double next_step, first_step
    vec* elapsed
    vec* alive
    vec* excess  # each lane's error over its tolerance
    vec* peaks
    vec* result


cdef void set_up_ode(Ode* o, Memory* memory, int n, int width) noexcept nogil:
    o.elapsed, o.alive, o.excess = vectors(memory, width), vectors(memory, width), vectors(memory, width)
    o.peaks, o.result = vectors(memory, n * width), vectors(memory, n * width)
    set_up_stepper(&o.stepper, memory, n, width)


cdef void forget(Ode* o) noexcept nogil:
    """Leaves nothing of earlier integrations that could steer the next."""
    o.running, o.first_step, o.patience = False, 0, 8
    fill(o.peaks, o.stepper.n * o.stepper.width, 0)


cdef void begin(Ode* o, const vec* amounts, const vec* now, double span) noexcept nogil:
    cdef Stepper* s = &o.stepper
    cdef int i, v
    copy(s.origin, now, s.width)
    copy(s.before, amounts, s.n * s.width)
    evaluate_at_start(s, s.derivative, 0, s.slopes[0])
    fill(o.elapsed, s.width, 0)
    fill(o.alive, s.width, 1)
    for i in range(s.n):
        for v in range(s.width):
            o.alive[v] *= finite(s.before[i * s.width + v] + s.slopes[0][i * s.width + v])
    o.running, o.stiff, o.start, o.end, o.since_switch = True, o.method == STIFF, 0, 0, 0
    if o.reads_time:
        o.next_step = 1e-3 * span  # an input that is a pulse in time must not be stepped over
    else:
        o.next_step = 2 * o.first_step if o.first_step else 0.05 * span


cdef inline vec tolerance_at(const Ode* o, int compartment, int at, vec size) noexcept nogil:
    cdef double tail = OBSERVED_TAIL if o.observed[compartment] else UNOBSERVED_TAIL
    return o.relative * (size + tail * o.peaks[at]) + o.absolute


cdef double worst_excess(Ode* o) noexcept nogil:
    cdef Stepper* s = &o.stepper
    cdef int i, v, at
    cdef vec size, ratio, worst
    for v in range(s.width):
        worst = splat(0)
        for i in range(s.n):
            at = i * s.width + v
            size = vmax(vabs(s.after[at]), vabs(s.before[at]))
            ratio = vabs(s.error[at]) / tolerance_at(o, i, at, size)
            worst = vmax(worst, blend(finite(ratio + size), ratio, splat(1e10)))
        o.excess[v] = blend(o.alive[v], worst, splat(0))
    return row_max(o.excess, s.width, 1)


cdef void choose_method(Ode* o) noexcept nogil:
    """Stiff where the step is held at the explicit method's limit of stability, and while it stays well past it."""
    cdef Stepper* s = &o.stepper
    cdef int i, v
    cdef vec fastest = splat(0)
    for i in range(s.n):
        for v in range(s.width):
            fastest = vmax(fastest, -s.partials[i * (s.n + 2) * s.width + v] * o.alive[v])
    o.since_switch = 0
    if not o.stiff:
        o.stiff = largest(fastest) * o.next_step > 2
    elif largest(fastest) * o.next_step < 6:
        o.stiff, o.patience = False, min(2 * o.patience, 256)


cdef void take_step(Ode* o, double goal, bint stops, double span) noexcept nogil:
    cdef Stepper* s = &o.stepper
    cdef double h, excess
    cdef int i
    cdef bint review, lands, rejected = False
    if o.end > o.start:
        s.before, s.after = s.after, s.before
        s.slopes[0], s.slopes[6] = s.slopes[6], s.slopes[0]
        if o.stepped_stiffly:
            evaluate_at_start(s, s.derivative, o.end, s.slopes[0])
        o.start = o.end
    o.since_switch += 1
    review = o.method == AUTOMATIC and o.since_switch > (8 if o.stiff else o.patience)
    review = review and (o.stiff or goal - o.start > WORTH_SWITCHING * o.next_step)
    if o.stiff or review:
        evaluate_at_start(s, s.jacobian, o.start, s.partials)
    if review:
        choose_method(o)
    while True:
        h = min(o.next_step, 0.25 * span) if o.reads_time else o.next_step
        lands = stops and o.start + 1.05 * h >= goal
        if lands:
            h = goal - o.start
        if o.stiff:
            rodas_step(s, o.start, h)
        else:
            dopri_step(s, o.start, h)
        excess = worst_excess(o)
        o.steps += 1
        o.next_step = h * max(0.1, min(1 if rejected else 8, 0.9 * pow(excess + 1e-20, -0.25 if o.stiff else -0.2)))
        if o.steps > MAX_STEPS or (excess > 1 and h < 1e-14 * goal):
            # The lanes that hold the others up have failed.
            for i in range(s.width):
                o.alive[i] *= less(o.excess[i], splat(0.1 * excess))
            o.steps, o.next_step = 0, 1e-3 * span
        elif excess <= 1:
            break
        rejected = True
    for i in range(s.n * s.width):
        o.peaks[i] = vmax(o.peaks[i], vabs(s.after[i]))
    if o.start == 0 and not lands:
        o.first_step = h
    o.end, o.stepped_stiffly = goal if lands else o.start + h, o.stiff


cdef void advance_ode(Ode* o, vec* amounts, const vec* now, const vec* dt, bint stops) noexcept nogil:
    """`stops`: the system changes at the end of dt, so a step past that would be wasted."""
    cdef Stepper* s = &o.stepper
    cdef double span = row_max(dt, s.width, 1), earliest, goal, h
    cdef vec fraction, wanted
    cdef int i, v, at
    if not span > 0:
        return
    copy(o.result, amounts, s.n * s.width)
    if not o.running or -row_max(o.elapsed, s.width, -1) < o.start:
        begin(o, o.result, now, span)
    for v in range(s.width):
        o.elapsed[v] += dt[v]
    earliest, goal, o.steps = -row_max(o.elapsed, s.width, -1), row_max(o.elapsed, s.width, 1), 0
    while row_max(o.alive, s.width, 1):
        h = o.end - o.start
        if h > 0 and o.end >= earliest:
            for v in range(s.width):
                fraction = (o.elapsed[v] - o.start) * (1 / h)
                wanted = at_most(splat(0), fraction) * less(splat(0), dt[v])
                for i in range(s.n):
                    at = i * s.width + v
                    o.result[at] = blend(wanted, interpolate(s, o.stepped_stiffly, h, fraction, at), o.result[at])
        if o.end >= goal:
            break
        take_step(o, goal, stops, span)
        if o.cancelled and o.cancelled[0]:
            fill(o.alive, s.width, 0)
    for i in range(s.n):
        for v in range(s.width):
            amounts[i * s.width + v] = blend(o.alive[v], o.result[i * s.width + v], splat(NAN))
