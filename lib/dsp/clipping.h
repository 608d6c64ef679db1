// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arithmetic.h"

#include <utility>

namespace gr::skyprint::dsp {

//! A burst is clipped when more than this share of its values are at the converter's limit.
constexpr float clipped_share = 0.01f;

//! Within a step of eight bits.
inline bool is_at_rail(float value, float rail)
{
    return std::abs(std::abs(value) - rail) < 0.01f * rail;
}

inline int count_at_rail(const float* values, int count, float rail = 1)
{
    return vectorized([=] {
        int found = 0;
        for (int i = 0; i < count; ++i)
            found += is_at_rail(values[i], rail);
        return found;
    });
}

//! Counts a stream's clipped values. A converter repeats its limit exactly, which a signal that
//! merely reaches that level, as in a rescaled recording, does not.
class clip_counter
{
public:
    int count(const float* values, int length)
    {
        int found = 0;
        if (count_at_rail(values, length))
            for (int i = 0; i < length; ++i)
                if (is_at_rail(values[i], 1))
                    found += std::exchange(d_last[values[i] < 0], values[i]) == values[i];
        return found;
    }

private:
    float d_last[2] = { 0, 0 };
};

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
