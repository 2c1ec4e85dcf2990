#include <Python.h>
#include <numpy/arrayobject.h>

static PyObject *zeros(PyObject *, PyObject *) {
  npy_intp length = 3;
  return PyArray_ZEROS(1, &length, NPY_LONGDOUBLE, 0);
}

// The pyconfig.h of an x86 Python has this.
#if defined(__aarch64__) && defined(HAVE_GCC_ASM_FOR_X64)
#error These are the headers of the builder
#endif

static PyMethodDef methods[] = {{"zeros", zeros, METH_NOARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "onnxruntime_pybind11_state", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_onnxruntime_pybind11_state() {
  import_array();
  return PyModule_Create(&module);
}
