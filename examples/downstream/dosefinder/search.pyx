"""The oral dose that gives a steady-state trough, for a drug with saturable elimination."""

from libc.string cimport memset

cimport pkcore.cython_api as pk

import numpy as np

pk.pkcore_import()

cdef struct Patient:
    double vmax, km, v, ka


cdef int kinetics(double time, const double* amounts, double* slopes, void* context) noexcept nogil:
    cdef const Patient* patient = <const Patient*>context
    cdef double concentration = amounts[1] / patient.v
    slopes[0] = -patient.ka * amounts[0]
    slopes[1] = patient.ka * amounts[0] - patient.vmax * concentration / (patient.km + concentration)
    return 0


def dose_for_trough(double target, double interval, *, double vmax, double km, double v, double ka):
    """By bisection, between nothing and the most that the patient can eliminate."""
    cdef Patient patient = Patient(vmax, km, v, ka)
    cdef unsigned char[::1] workspace = np.empty(pk.pk_solve_workspace(2, 1, 1), np.uint8)
    cdef double low = 0, high = vmax * interval
    cdef double amounts[2]
    cdef pk.pk_status status = pk.PK_OK
    cdef pk.pk_system system
    cdef pk.pk_dose dose
    memset(&system, 0, sizeof(system))
    memset(&dose, 0, sizeof(dose))
    system.compartments, system.derivative, system.context = 2, kinetics, &patient
    dose.interval, dose.steady_state = interval, 1
    with nogil:
        while high - low > 1e-8 * vmax * interval and status in (pk.PK_OK, pk.PK_NO_STEADY_STATE):
            dose.amount = (low + high) / 2
            status = pk.pk_solve(&system, &dose, 1, &interval, 1, amounts, &workspace[0], workspace.shape[0])
            if status == pk.PK_OK and amounts[1] / v < target:
                low = dose.amount
            else:
                high = dose.amount
    if status != pk.PK_OK or not 0 < low:
        raise ValueError(f"no dose was found: pkcore's status is {status}")
    return dose.amount
