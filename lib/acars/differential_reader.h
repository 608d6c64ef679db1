// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "deframer.h"
#include "dsp/sample_window.h"

namespace gr::skyprint::acars {

//! Reads one frame from a `delay_multiplier`'s output, with a Gardner loop on the bit clock.
class differential_reader
{
public:
    //! `start` is the position of the `+`.
    differential_reader(double start, double samples_per_bit);

    //! Reads as far as the window allows.
    void advance(const dsp::sample_window<float>& soft);

    bool finished() const { return d_deframer.finished(); }
    const std::optional<checked_frame>& frame() const { return d_deframer.frame(); }

private:
    double d_position; //!< the middle of the next bit
    double d_step;
    float d_level = 0;
    float d_previous = 0;
    bool d_bit = sync_bytes.back() >> 7;
    deframer d_deframer;
};

} // namespace gr::skyprint::acars
