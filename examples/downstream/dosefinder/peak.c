/* The concentration at the end of an infusion into two compartments. */
#include "pkcore.h"

static PyObject *end_of_infusion(PyObject *module, PyObject *arguments) {
    pk_compartments model = {0};
    double amount, duration, peak;
    if (!PyArg_ParseTuple(arguments, "dddddd", &amount, &duration, &model.cl, &model.v, &model.q2, &model.v2))
        return NULL;
    pk_status status = pk_profile(&model, amount, duration, &duration, 1, &peak);
    if (status != PK_OK) return PyErr_Format(PyExc_ValueError, "pkcore's status is %d", status);
    return PyFloat_FromDouble(peak);
}

static PyMethodDef functions[] = {
    {"end_of_infusion", end_of_infusion, METH_VARARGS, "end_of_infusion(amount, duration, cl, v, q2, v2)"},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "dosefinder.peak", NULL, -1, functions};

PyMODINIT_FUNC PyInit_peak(void) { return pkcore_import() < 0 ? NULL : PyModule_Create(&definition); }
