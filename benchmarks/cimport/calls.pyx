# cython: boundscheck=False, wraparound=False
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
