// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "am.h"
#include "dsp/low_pass.h"
#include "tone_fit.h"

namespace gr::skyprint::acars {

/*!
 * Reads the physical coefficients of a VHF radio from one burst, or from the part of one that
 * holds its sync characters. Audio shows only those from `clock_ppm` on.
 */
class burst_meter
{
public:
    enum coefficient {
        carrier_hz,
        settling_hz,
        depth_pct,
        am_to_pm_deg,
        key_up_ms,
        overshoot_pct,
        droop_pct,
        clock_ppm,
        tilt_db,
        tone_phase_deg,
        second_harmonic_pct,
        second_harmonic_skew_pct,
        third_harmonic_pct,
        third_harmonic_skew_pct,
        prekey_ms,
        count
    };
    static const std::array<const char*, count> names;
    using coefficients = std::array<dsp::measurement, count>;

    burst_meter(double sample_rate, signal_kind kind);

    //! `frame_start` is where the `+` starts among the `length` samples.
    coefficients
    measure(const dsp::sample* samples, int length, double frame_start, const frame_bytes& frame);

private:
    void load(const dsp::sample* samples, int length);
    //! Where the pre-key's tone begins, or the first sample heard if it was already on.
    int find_tone_start(double start) const;
    void measure_tones(const tone_fit& fit, coefficients& found) const;
    void measure_carrier(const tone_fit& fit, int steady, int end, coefficients& found) const;
    void measure_key_up(const tone_fit& fit, int tone_start, coefficients& found) const;
    dsp::measurement frequency_between(int first, int end, float relative_noise) const;
    int samples_in(double seconds) const { return std::lround(seconds * d_rate); }

    signal_kind d_kind;
    dsp::decimator d_decimator;
    double d_rate;
    synchronous_detector d_detector;

    dsp::sample_window<dsp::sample> d_channel;
    int d_first_heard = 0, d_length = 0;
    double d_carrier_cycles = 0;
    std::vector<dsp::sample> d_detected;
};

} // namespace gr::skyprint::acars
