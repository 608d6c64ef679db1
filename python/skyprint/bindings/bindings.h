// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using namespace pybind11::literals;

template <class T>
using dense_array = py::array_t<T, py::array::c_style | py::array::forcecast>;

void bind_blocks(py::module_& module);
void bind_runtime(py::module_& module);
void bind_pdu_batch(py::module_& module);
void bind_meters(py::module_& module);
