// SPDX-License-Identifier: GPL-3.0-or-later
#include "bindings.h"

#include "runtime/failure_watch.h"
#include "runtime/message_flow.h"

void bind_runtime(py::module_& module)
{
    using namespace gr::skyprint;

    module.attr("version") = SKYPRINT_VERSION;

    module.def("owners_of",
               [](const gr::basic_block& block) { return block.weak_from_this().use_count(); });

    module.def("open_sender", &message_flow::open);
    module.def("close_sender", &message_flow::close);
    module.def("has_open_senders", &message_flow::has_open_senders);

    module.def("watch_failures", &failure_watch::start);
    module.def("peek_failure", &failure_watch::peek);
    module.def("take_failure", &failure_watch::take);
    module.def("take_over_log", &failure_watch::take_over_log);
}
