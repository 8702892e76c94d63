# Rows of lanes. A row holds one quantity for every parameter vector: `width` vectors side by side.

from libc.math cimport INFINITY, M_SQRT1_2, NAN, ceil, cosh, exp, fabs, isfinite, log, log2, pow, sinh, sqrt
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcmp, memcpy, memset

import numpy as np


cdef extern from "simd.h" nogil:
    ctypedef double vec
    enum: LANES
    vec splat(double)
    vec blend(vec, vec, vec)
    vec less(vec, vec)
    vec at_most(vec, vec)
    vec equal(vec, vec)
    vec vmin(vec, vec)
    vec vmax(vec, vec)
    vec vabs(vec)
    vec vsqrt(vec)
    vec vtrunc(vec)
    vec exponential(vec)
    vec vlog(vec)
    vec vpow(vec, vec)
    vec vsin(vec)
    vec vcos(vec)
    vec vacos(vec)
    vec vatan(vec)
    vec verfc(vec)
    vec vlgamma(vec)
    double largest(vec)
    bint any_lane(vec)
    int next_ticket(int*)


cdef inline int width_for(int lanes) noexcept nogil:
    return (lanes + LANES - 1) // LANES


cdef inline vec finite(vec x) noexcept nogil:
    return less(vabs(x), splat(INFINITY))


cdef inline void fill(vec* row, int count, double value) noexcept nogil:
    cdef int v
    for v in range(count):
        row[v] = splat(value)


cdef inline void copy(vec* target, const vec* source, int count) noexcept nogil:
    cdef int v
    for v in range(count):
        target[v] = source[v]


cdef inline double row_max(const vec* row, int count, double sign) noexcept nogil:
    """The largest of sign * row, passing over NaN."""
    cdef int v
    cdef vec found = splat(-INFINITY)
    for v in range(count):
        found = vmax(found, sign * row[v])
    return largest(found)


cdef inline double* address(array) except? NULL:
    return <double*><size_t>array.__array_interface__["data"][0]


cdef class Arena:
    """Owns the memory that a struct points into."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void* hold(self, array, dtype) except? NULL:
        array = np.ascontiguousarray(array, dtype)
        self.arrays.append(array)
        return address(array)

    cdef vec* vectors(self, Py_ssize_t count) except NULL:
        """Zeroed, and aligned to a cache line."""
        cdef size_t start = <size_t>self.hold(np.zeros(count * LANES + 16), np.float64)
        return <vec*>((start + 63) & ~<size_t>63)

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*>self.vectors(count // LANES + 1)

    cdef int* integers(self, values) except? NULL:
        return <int*>self.hold(values, np.int32)
