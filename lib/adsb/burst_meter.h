// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "burst_fit.h"

namespace gr::skyprint::adsb {

//! Reads the physical coefficients of a transponder from one burst.
class burst_meter
{
public:
    //! "Early" is the first 56 bits, so that short and long frames agree. Only long ones have
    //! the late coefficients.
    enum coefficient {
        carrier_hz,
        preamble_step_deg,
        preamble_gain_db,
        early_bow_deg,
        early_settling_deg,
        early_ripple_deg,
        late_turn_hz,
        late_bow_deg,
        wander_deg2,
        roughness_deg2,
        early_droop_db,
        droop_db,
        width_ns,
        sharpness_pct,
        skew_pct,
        pull_deg,
        edge_phase_deg,
        leakage_pct,
        // The rest say little of the transmitter. They show the echoes and the sampling, whose
        // effect on the others can then be taken out.
        sharpness_imag,
        skew_imag,
        ringing_real,
        ringing_imag,
        late_ringing_real,
        late_ringing_imag,
        echo_real,
        echo_imag,
        leakage_imag,
        sampling_cos,
        sampling_sin,
        sampling_cos2,
        sampling_sin2,
        is_short,
        count
    };
    static const std::array<const char*, count> names;
    using coefficients = std::array<dsp::measurement, count>;

    explicit burst_meter(double sample_rate);

    //! `frame_start` is where the first pulse starts among the `length` samples of `iq`.
    coefficients measure(const dsp::sample* iq, int length, double frame_start, const frame& bits);

private:
    double load(const dsp::sample* iq, int length, double frame_start, const frame& bits);
    void remove_offset();
    void measure_curves(coefficients& found, bool is_long) const;
    void measure_pulses(coefficients& found) const;
    void measure_conditions(coefficients& found, bool is_long) const;

    double d_sample_rate;
    burst_fit d_fit;
    int d_half_length;
    curve_basis d_half;
    std::vector<dsp::sample> d_burst, d_window, d_rest;
    //! The part of the window that holds samples, and the noise around the burst.
    int d_held_first = 0, d_held_end = 0;
    float d_quiet_power = 0;
};

} // namespace gr::skyprint::adsb
