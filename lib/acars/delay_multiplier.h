// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "dsp/low_pass.h"

namespace gr::skyprint::acars {

/*!
 * The one-bit differential demodulator of Yin et al., doi 10.1155/2022/4748519: the envelope
 * times itself a bit earlier, low-passed. It is positive over a bit that equals the one before.
 *
 * The paper also shifts the delayed copy by a quarter turn. At 1,800 Hz the delay has done that.
 * Output n stands for input n * decimation: every delay is taken out.
 */
class delay_multiplier
{
public:
    delay_multiplier(double sample_rate, int decimation);

    void push(const dsp::sample* samples, int count, std::vector<float>& soft);
    //! Adds the outputs that are still owed, as if silence followed.
    void flush(std::vector<float>& soft);

private:
    void process(const dsp::sample* samples, int count, std::vector<float>& soft);

    int d_decimation;
    double d_half_bit;
    dsp::stream_filter d_channel_filter, d_tone_filter, d_product_filter;
    dsp::sample_window<float> d_tones;
    int64_t d_next_product = 0, d_inputs = 0, d_outputs = 0;
};

} // namespace gr::skyprint::acars
