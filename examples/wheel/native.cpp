#include <Python.h>

#include <cstring>

#include "kernels.h"

static PyObject *scale(PyObject *, PyObject *arguments) {
  PyObject *values;
  double factor;
  if (!PyArg_ParseTuple(arguments, "Od", &values, &factor)) return nullptr;
  scale_fn kernel = scale_find(factor);
  if (kernel == nullptr) return PyErr_Format(PyExc_ValueError, "that factor was not built; extend %s", scale_origin);

  Py_buffer buffer;
  if (PyObject_GetBuffer(values, &buffer, PyBUF_WRITABLE | PyBUF_FORMAT | PyBUF_C_CONTIGUOUS) != 0) return nullptr;
  Py_ssize_t count = buffer.len / buffer.itemsize;
  if (std::strcmp(buffer.format, "f") != 0 || count > INT32_MAX) {
    PyErr_SetString(PyExc_TypeError, "the values must be float32, and fewer than 2**31");
  } else if (kernel(static_cast<float *>(buffer.buf), static_cast<int32_t>(count)) != 0) {
    PyErr_SetString(PyExc_RuntimeError, "the kernel failed");
  }
  PyBuffer_Release(&buffer);
  return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"scale", scale, METH_VARARGS, "scale(values, factor)"}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", nullptr, 0, methods};

PyMODINIT_FUNC PyInit__native() { return PyModule_Create(&definition); }
