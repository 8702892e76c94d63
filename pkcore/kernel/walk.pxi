# The one event walk: a subject's records in file order, for many parameter vectors at once.

cdef struct Draws:
    const double* values  # by record, then by draw, then by replicate
    Py_ssize_t replicates
    int first_row, lanes


cdef class Workspace:
    """One thread's memory for walks of up to `lanes` parameter vectors."""

    cdef Walk walk
    cdef Arena arena

    def __dealloc__(self):
        cdef int i
        for i in range(MAX_PENDING if self.walk.pending else 0):
            free(self.walk.pending[i].due)
        free(self.walk.pending)


cdef Workspace workspace_for(const Program* p, int lanes):
    cdef Workspace space = Workspace()
    cdef Arena arena = Arena()
    cdef Walk* w = &space.walk
    cdef int n = p.n_compartments, width = width_for(lanes)
    space.arena, w.program, w.n, w.capacity = arena, p, n, width
    w.registers = arena.vectors(p.n_registers * width)
    w.infusions, w.inputs = arena.vectors(n * width), arena.vectors(n * width)
    w.now, w.dt, w.scratch = arena.vectors(width), arena.vectors(width), arena.vectors(2 * width)
    w.snapshot, w.steady = arena.vectors(p.n_watched * width), arena.vectors(steady_rows(n) * width)
    w.outputs = arena.vectors(<Py_ssize_t>p.most_rows * p.n_outputs * width)
    w.pending = <Pending*>calloc(MAX_PENDING + 1, sizeof(Pending))
    if not w.pending:
        raise MemoryError
    if p.solver < AUTOMATIC:
        set_up_linear(&w.linear, arena, n, width, p.groups, p.n_groups if p.solver == CLOSED_FORM else 0)
        return space
    set_up_ode(&w.ode, arena, n, width)
    w.ode.method, w.ode.reads_time, w.ode.observed = p.solver, p.reads_time, p.observed
    w.ode.relative, w.ode.absolute = p.relative_tolerance, p.absolute_tolerance
    w.ode.stepper.context, w.ode.stepper.derivative, w.ode.stepper.jacobian = w, derivative_field, jacobian_field
    return space


cdef inline void use_lanes(Walk* w, int lanes) noexcept nogil:
    """Lays the registers out anew; the inputs are then to be written."""
    w.width = w.ode.stepper.width = width_for(lanes)
    w.amounts = w.ode.stepper.state = register(w, w.program.amounts)
    w.ode.stepper.time = register(w, w.program.time)


cdef inline void load_lanes(Walk* w, int index, const double* values, int lanes) noexcept nogil:
    fill(register(w, index) + w.width - 1, 1, values[0])  # spare lanes must hold something valid
    memcpy(register(w, index), values, lanes * sizeof(double))


cdef inline vec* output(const Walk* w, int row, int index) noexcept nogil:
    return w.outputs + (row * w.program.n_outputs + index) * w.width


cdef void reset(Walk* w) noexcept nogil:
    cdef int i, v
    for i in range(w.n):
        for v in range(w.width):
            w.amounts[i * w.width + v] = register_or(w, w.program.dosing[i].initial, v, 0)
    w.n_pending, w.infusing = 0, False
    forget(&w.ode)


cdef void switch_off(Walk* w, int compartment) noexcept nogil:
    cdef int i
    fill(w.amounts + compartment * w.width, w.width, 0)
    for i in range(w.n_pending):
        if w.pending[i].running and w.pending[i].dose.compartment == compartment:
            fill(w.pending[i].due, w.width, INFINITY)
    settle(w)


cdef inline void write_outputs(Walk* w, int row) noexcept nogil:
    cdef const Program* p = w.program
    cdef vec failed
    cdef int i, v
    run(&p.output, w.registers, w.width, w.data)
    for v in range(w.width):
        # NaN where the solver failed, or else zero: a model's own guard, such as IF (F.GT.0), would hide the failure.
        failed = splat(0)
        for i in range(w.n):
            failed += w.amounts[i * w.width + v] * 0.0
        for i in range(p.n_outputs):
            output(w, row, i)[v] = register(w, p.outputs[i])[v] + failed


cdef void walk(Walk* w, int subject, const Draws* draws) noexcept nogil:
    """Fills w.outputs from the input registers. `draws` may be null."""
    cdef const Program* p = w.program
    cdef const Record* record
    cdef int first = p.starts[subject], index, i
    cdef double clock = 0
    cdef bint restarts
    w.failure, w.prepared = NO_FAILURE, False
    fill(register(w, p.previous), p.n_carried * w.width, 0)
    run(&p.subject, w.registers, w.width, p.data + <Py_ssize_t>first * p.n_data)
    for index in range(first, p.stops[subject]):
        record, w.data = p.records + index, p.data + <Py_ssize_t>index * p.n_data
        restarts = index == first or record.resets
        if draws and record.draws >= 0:
            for i in range(p.n_draws):
                load_lanes(
                    w, p.draws + i,
                    draws.values + ((record.draws - draws.first_row) * p.n_draws + i) * draws.replicates, draws.lanes
                )
        if record.fresh:
            fill(register(w, p.segment_start), w.width, record.time if restarts else clock)
            read_parameters(w)
        if restarts:
            reset(w)
        elif record.time > clock and w.n:
            advance_to(w, clock, record)
        clock = record.time
        if record.steady_state:
            reach_steady_state(w, record)
        if record.compartment >= 0 and record.amount > 0:
            start_doses(w, record)
        if record.emptied >= 0 and not record.is_observation:
            switch_off(w, record.emptied)
        if record.row >= 0:
            write_outputs(w, record.row - p.first_rows[subject])
        if p.n_carried:
            run(&p.carry, w.registers, w.width, w.data)
        if record.emptied >= 0 and record.is_observation:
            switch_off(w, record.emptied)
