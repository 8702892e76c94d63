/* pkcore's solvers and likelihood, for C. pkcore/cython_api.pxd documents every name.
   Add pkcore.get_include() to the include path, and call pkcore_import() once in each source file that uses them. */
#ifndef PKCORE_H
#define PKCORE_H

#include <Python.h>

/* Rises whenever a struct or a signature below changes. New functions go at the end of pk_api and only add to its size. */
#define PKCORE_ABI_VERSION 1

typedef enum {
    PK_OK, PK_NOT_IMPORTED, PK_INVALID_ARGUMENT, PK_WORKSPACE_TOO_SMALL, PK_NOT_FINITE, PK_NO_STEADY_STATE,
    PK_TOO_MANY_PENDING, PK_CALLBACK_FAILED
} pk_status;

typedef enum { PK_AUTOMATIC, PK_NONSTIFF, PK_STIFF } pk_method;

typedef struct { double cl, v, q2, v2, q3, v3, ka; } pk_compartments;

typedef struct {
    double time, amount, rate, interval;
    int compartment, additional, steady_state, reset;
} pk_dose;

typedef int (*pk_derivative)(double time, const double *amounts, double *slopes, void *context);

typedef struct {
    const double *matrix;
    pk_derivative derivative;
    void *context;
    const double *initial, *bioavailability, *lag;
    double relative_tolerance, absolute_tolerance;
    int compartments, method;
} pk_system;

typedef struct pk_likelihood pk_likelihood;

typedef struct {
    size_t abi_version, size;
    pk_status (*profile)(const pk_compartments *, double, double, const double *, int, double *);
    pk_status (*rate_matrix)(const pk_compartments *, double *, int *);
    size_t (*solve_workspace)(int, int, int);
    pk_status (*solve)(const pk_system *, const pk_dose *, int, const double *, int, double *, void *, size_t);
    size_t (*likelihood_workspace)(const pk_likelihood *);
    pk_status (*deviance)(const pk_likelihood *, int, int, const double *, double *, void *, size_t);
    pk_status (*objective)(const pk_likelihood *, int, double *, double *, void *, size_t);
} pk_api;

static const pk_api *pkcore_api = NULL;

/* Needs the GIL. Returns 0, or -1 with an exception set. */
static inline int pkcore_import(void) {
    PyObject *module = PyImport_ImportModule("pkcore.kernel");
    PyObject *capsule = module ? PyObject_GetAttrString(module, "api") : NULL;
    const pk_api *api = capsule ? (const pk_api *)PyCapsule_GetPointer(capsule, "pkcore.kernel.api") : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    if (!api) return -1;
    if (api->abi_version != PKCORE_ABI_VERSION || api->size < sizeof(pk_api)) {
        PyErr_Format(PyExc_ImportError, "this module was built for pkcore's ABI %d, and does not fit the one installed "
                     "(ABI %zu). Build it again.", PKCORE_ABI_VERSION, api->abi_version);
        return -1;
    }
    pkcore_api = api;
    return 0;
}

#define pk_profile(...) (pkcore_api ? pkcore_api->profile(__VA_ARGS__) : PK_NOT_IMPORTED)
#define pk_rate_matrix(...) (pkcore_api ? pkcore_api->rate_matrix(__VA_ARGS__) : PK_NOT_IMPORTED)
#define pk_solve_workspace(...) (pkcore_api ? pkcore_api->solve_workspace(__VA_ARGS__) : 0)
#define pk_solve(...) (pkcore_api ? pkcore_api->solve(__VA_ARGS__) : PK_NOT_IMPORTED)
#define pk_likelihood_workspace(...) (pkcore_api ? pkcore_api->likelihood_workspace(__VA_ARGS__) : 0)
#define pk_deviance(...) (pkcore_api ? pkcore_api->deviance(__VA_ARGS__) : PK_NOT_IMPORTED)
#define pk_objective(...) (pkcore_api ? pkcore_api->objective(__VA_ARGS__) : PK_NOT_IMPORTED)

#endif
