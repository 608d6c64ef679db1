// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "dsp/arithmetic.h"
#include "frame.h"

namespace gr::skyprint::adsb {

/*!
 * A burst's carrier in cycles a sample, to some kHz, before any bit is known.
 *
 * The turn of phase over one sample is unambiguous but coarse; each longer lag refines the
 * one before, if the phase holds from pulse to pulse. It reads the first 56 bits from `data`, which
 * every frame has.
 */
inline double coarse_carrier(const dsp::sample* data, double samples_per_us, bool coherent = true)
{
    double cycles = 0;
    for (int lag : { 1, int(samples_per_us + 0.5), int(3 * samples_per_us + 0.5) }) {
        const int count = int(short_bits * samples_per_us - lag) / 8 * 8;
        const float surprise =
            dsp::cycles_of(dsp::correlate(data + lag, data, count)) - cycles * lag;
        cycles += (surprise - dsp::nearest(surprise)) / lag;
        if (!coherent)
            break;
    }
    return cycles;
}

} // namespace gr::skyprint::adsb
