// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "frame.h"

namespace gr::skyprint::acars {

struct checked_frame {
    frame_bytes bytes;
    message fields;
    int corrected_bits;
};

//! Gathers the characters after SOH until they make a frame, or cannot.
class deframer
{
public:
    //! Takes eight soft bits on any scale, positive for one.
    void push(const float* soft);

    bool finished() const { return d_finished; }
    const std::optional<checked_frame>& frame() const { return d_frame; }

private:
    void try_to_end();
    float likelihood_scale() const;

    std::vector<float> d_soft;
    frame_bytes d_hard;
    double d_magnitude_sum = 0, d_power_sum = 0;
    uint16_t d_recent_parity_errors = 0;
    bool d_finished = false;
    std::optional<checked_frame> d_frame;
};

} // namespace gr::skyprint::acars
