// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arithmetic.h"
#include "sample_window.h"

#include <vector>

namespace gr::skyprint::dsp {

//! 2 * half_length + 1 Kaiser-window taps of unit gain, -6 dB at `cutoff` cycles a sample.
std::vector<float> low_pass_taps(double cutoff, int half_length, double stop_band_db);

//! The half length that falls to the stop band within `transition` cycles a sample.
int low_pass_half_length(double transition, double stop_band_db);

//! Filters complex samples without delay, and keeps one in `factor`.
class decimator
{
public:
    decimator(int factor, const std::vector<float>& taps);

    int factor() const { return d_factor; }
    //! How many samples it reads on either side of the one that an output stands for.
    int reach() const { return static_cast<int>(d_paired_taps.size()) / 2 - d_half_length; }
    //! out[i] stands for in[i * factor].
    void run(const sample* in, sample* out, int output_count) const;

private:
    int d_factor;
    int d_half_length;
    std::vector<float> d_paired_taps;
};

//! A decimator over a stream that starts at position zero, after silence.
class stream_filter
{
public:
    stream_filter(int factor, const std::vector<float>& taps);

    //! The outputs that these samples complete. They stay valid until the next call.
    const std::vector<sample>& push(const sample* samples, int count);

private:
    decimator d_decimator;
    sample_window<sample> d_input;
    int64_t d_next = 0;
    std::vector<sample> d_output;
};

} // namespace gr::skyprint::dsp
