# cython: boundscheck=False, wraparound=False
from libc.string cimport memset

import numpy as np

cimport pkcore.cython_api as pk

pk.pkcore_import()

cdef extern from "scalar.h" nogil:
    void scalar_profile(const double*, double, double, const double*, int, double*)


def by_pkcore(const double[:, ::1] models, double duration, const double[::1] times, double[:, ::1] out):
    cdef const pk.pk_compartments* model
    cdef int i
    for i in range(models.shape[0]):
        model = <const pk.pk_compartments*>&models[i, 0]
        if pk.pk_profile(model, 100, duration, &times[0], times.shape[0], &out[i, 0]):
            raise ArithmeticError(i)


def by_hand(const double[:, ::1] models, double duration, const double[::1] times, double[:, ::1] out):
    cdef int i
    for i in range(models.shape[0]):
        scalar_profile(&models[i, 0], 100, duration, &times[0], times.shape[0], &out[i, 0])


cdef int times_matrix(double time, const double* amounts, double* slopes, void* context) noexcept nogil:
    cdef const double* k = <const double*>context
    cdef int i
    for i in range(3):
        slopes[i] = k[3 * i] * amounts[0] + k[3 * i + 1] * amounts[1] + k[3 * i + 2] * amounts[2]
    return 0


def by_solver(const double[:, ::1] models, int method, int additional, const double[::1] times, double[:, ::1] out):
    """Hourly infusions every 12 hours. A negative method gives the system as a matrix."""
    cdef unsigned char[::1] workspace = np.empty(pk.pk_solve_workspace(3, 1, len(times)), np.uint8)
    cdef double[:, ::1] amounts = np.empty((len(times), 3))
    cdef pk.pk_dose dose = pk.pk_dose(-12.0 * additional, 100, 100, 12, 0, additional, 0, 0)
    cdef pk.pk_system system
    cdef double matrix[16]
    cdef int i, j
    memset(&system, 0, sizeof(system))
    if method < 0:
        system.matrix = matrix
    else:
        system.derivative, system.context, system.method = times_matrix, <void*>matrix, method
    for i in range(models.shape[0]):
        pk.pk_rate_matrix(<const pk.pk_compartments*>&models[i, 0], matrix, &system.compartments)
        if pk.pk_solve(&system, &dose, 1, &times[0], len(times), &amounts[0, 0], &workspace[0], len(workspace)):
            raise ArithmeticError(i)
        for j in range(len(times)):
            out[i, j] = amounts[j, 0] / models[i, 1]


def objectives(likelihood):
    cdef const pk.pk_likelihood* compiled = <const pk.pk_likelihood*><size_t>likelihood.address
    cdef unsigned char[::1] workspace = np.empty(pk.pk_likelihood_workspace(compiled), np.uint8)
    cdef double[::1] etas = np.empty(likelihood.n_etas), out = np.empty(likelihood.n_subjects)
    cdef int i
    for i in range(len(out)):
        if pk.pk_objective(compiled, i, &etas[0], &out[i], &workspace[0], len(workspace)):
            raise ArithmeticError(i)
    return np.asarray(out)
