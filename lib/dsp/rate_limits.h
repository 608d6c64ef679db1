// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdio>
#include <stdexcept>

namespace gr::skyprint::dsp {

//! Returns `rate`, or throws the message that a user needs.
inline double require_rate(const char* what, double rate, double lowest, double highest)
{
    if (rate >= lowest && rate <= highest)
        return rate;
    char message[160];
    std::snprintf(message,
                  sizeof message,
                  "%s needs %.10g to %.10g samples a second, not %.10g",
                  what,
                  lowest,
                  highest,
                  rate);
    throw std::invalid_argument(message);
}

} // namespace gr::skyprint::dsp
