// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/skyprint/api.h>

#include <optional>
#include <string>

// When any block throws, GNU Radio logs it, ends that block's thread, and carries on. The log
// is the only place where this shows, so the watch listens there.
namespace gr::skyprint::failure_watch {

//! From now on, each failure is kept and one byte is written to `descriptor`.
SKYPRINT_API void start(int descriptor);

//! The first failure not yet taken, as one line.
SKYPRINT_API std::optional<std::string> peek();
SKYPRINT_API std::optional<std::string> take();

//! Sends GNU Radio's log to standard error, less the failures, which the caller then reports.
SKYPRINT_API void take_over_log();

} // namespace gr::skyprint::failure_watch
