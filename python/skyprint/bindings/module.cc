// SPDX-License-Identifier: GPL-3.0-or-later
#include "bindings.h"

PYBIND11_MODULE(_native, module)
{
    // Registers the base classes of our blocks, and PMT.
    py::module_::import("gnuradio.gr");
    bind_blocks(module);
    bind_runtime(module);
    bind_pdu_batch(module);
    bind_meters(module);
}
