// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "bindings.h"

#include "runtime/metadata.h"

#include <gnuradio/gr_complex.h>

// The values in a PDU, to and from Python. The GIL guards the tables behind these.

py::object text_of_symbol(const pmt::pmt_base* symbol);
const pmt::pmt_t& symbol_named(py::handle name);

//! A vector of floats is an array. For the rest, see `to_plain`.
py::object to_python(const gr::skyprint::metadata::value& held);
//! Only what JSON can hold: None, bool, int, a finite float, str, and lists of them.
py::object to_plain(const gr::skyprint::metadata::value& held);
//! Float or complex, in single precision. None for a vector of any other type.
py::object samples_to_python(const pmt::pmt_t& vector);

gr::skyprint::metadata::value from_python(const pmt::pmt_t& key, py::handle value);
