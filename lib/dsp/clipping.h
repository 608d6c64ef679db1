// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arithmetic.h"

namespace gr::skyprint::dsp {

//! A burst is clipped when more than this share of its values are at the converter's limit.
constexpr float clipped_share = 0.01f;

//! How many values are within a step of eight bits of `rail`.
inline int count_at_rail(const float* values, int count, float rail = 1)
{
    return vectorized([=] {
        int found = 0;
        for (int i = 0; i < count; ++i)
            found += std::abs(std::abs(values[i]) - rail) < 0.01f * rail;
        return found;
    });
}

//! At the usual scale the rails are at one. At any other, clipping shows as a flat top.
inline bool is_clipped(const float* values, int count)
{
    constexpr float flat_top_share = 0.15f;
    const float peak = vectorized([=] { return peak_of(values, count); });
    const bool at_usual_rail = std::abs(peak - 1) < 0.01f;
    return count_at_rail(values, count, peak) >
           count * (at_usual_rail ? clipped_share : flat_top_share);
}

} // namespace gr::skyprint::dsp
