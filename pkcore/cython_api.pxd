# pkcore's solvers and likelihood, for Cython: the kernels that the gate itself runs.
#
# Build with include_dirs=[pkcore.get_include()], and call pkcore_import() once at the top of the module. No other
# function needs the GIL, allocates, or keeps a pointer. Threads may share everything but a workspace, which is any
# memory of the size asked for. Compartments and subjects count from 0.

cdef extern from "pkcore.h":
    int pkcore_import() except -1  # raises ImportError if the installed pkcore has another ABI


cdef extern from "pkcore.h" nogil:
    enum: PKCORE_ABI_VERSION

    ctypedef enum pk_status:
        PK_OK
        PK_NOT_IMPORTED  # pkcore_import() was not called
        PK_INVALID_ARGUMENT
        PK_WORKSPACE_TOO_SMALL
        PK_NOT_FINITE  # the solver or the model gave no number
        PK_NO_STEADY_STATE
        PK_TOO_MANY_PENDING  # over 1000 infusions and series of doses at once, or 300,000 events between two records
        PK_CALLBACK_FAILED

    # ---- One, two or three compartments, in closed form

    ctypedef struct pk_compartments:
        double cl, v  # clearance and central volume
        double q2, v2, q3, v3  # peripheral compartments; a flow of zero leaves one out
        double ka  # first-order absorption from a depot; zero for doses into the central compartment

    # The central concentration after one dose at time 0, given over `duration` (zero for a bolus).
    # The times need no order, and those before the dose give zero.
    pk_status pk_profile(
        const pk_compartments* model, double amount, double duration, const double* times, int n_times,
        double* concentrations
    ) noexcept

    # The model as a matrix for pk_solve: depot if any, central, peripherals. `matrix` has room for 16 numbers.
    pk_status pk_rate_matrix(const pk_compartments* model, double* matrix, int* compartments) noexcept

    # ---- Any system, under any dosing history

    ctypedef enum pk_method:
        PK_AUTOMATIC  # switches between the two
        PK_NONSTIFF
        PK_STIFF

    # Writes dA/dt, without the doses. A result other than zero ends the solve.
    ctypedef int (*pk_derivative)(double time, const double* amounts, double* slopes, void* context) noexcept nogil

    ctypedef struct pk_system:  # zero it first: zero is every field's default
        const double* matrix  # K in dA/dt = K A, by rows, solved exactly; or null, and then:
        pk_derivative derivative
        void* context
        const double* initial  # these three by compartment, or null
        const double* bioavailability
        const double* lag
        double relative_tolerance, absolute_tolerance  # 1e-6 and 1e-12
        int compartments  # at most 1000
        int method

    ctypedef struct pk_dose:  # as in a NONMEM record
        double time, amount
        double rate  # zero for a bolus
        double interval
        int compartment, additional
        int steady_state  # 1 replaces the amounts, 2 adds to them; the derivative must not read the time
        int reset  # to the initial amounts, before the dose

    size_t pk_solve_workspace(int compartments, int n_doses, int n_times) noexcept

    # Writes n_times rows of amounts. Doses and times are each in order of time, and the system starts at the first
    # of either. A sample at the time of a dose is taken before it, unless a lag has put the dose there.
    pk_status pk_solve(
        const pk_system* system, const pk_dose* doses, int n_doses, const double* times, int n_times, double* amounts,
        void* workspace, size_t size
    ) noexcept

    # ---- One individual's likelihood, for any model that pkcore reads

    # <pk_likelihood*><size_t>likelihood.address, while that pkcore.lowlevel.Likelihood lives
    ctypedef struct pk_likelihood

    size_t pk_likelihood_workspace(const pk_likelihood* likelihood) noexcept

    # -2 log p(observations | etas), without log(2 pi). In a mixture it includes the probability of `subpopulation`,
    # which counts from 1; otherwise pass 1.
    pk_status pk_deviance(
        const pk_likelihood* likelihood, int subject, int subpopulation, const double* etas, double* deviance,
        void* workspace, size_t size
    ) noexcept

    # Finds the subject's MAP etas, and its term in the objective of the model's method; FOCE stands in for FO.
    pk_status pk_objective(
        const pk_likelihood* likelihood, int subject, double* etas, double* objective, void* workspace, size_t size
    ) noexcept

    # The table behind these names. Not for users.
    ctypedef struct pk_api:
        size_t abi_version, size
        pk_status (*profile)(const pk_compartments*, double, double, const double*, int, double*) noexcept nogil
        pk_status (*rate_matrix)(const pk_compartments*, double*, int*) noexcept nogil
        size_t (*solve_workspace)(int, int, int) noexcept nogil
        pk_status (*solve)(
            const pk_system*, const pk_dose*, int, const double*, int, double*, void*, size_t
        ) noexcept nogil
        size_t (*likelihood_workspace)(const pk_likelihood*) noexcept nogil
        pk_status (*deviance)(const pk_likelihood*, int, int, const double*, double*, void*, size_t) noexcept nogil
        pk_status (*objective)(const pk_likelihood*, int, double*, double*, void*, size_t) noexcept nogil
