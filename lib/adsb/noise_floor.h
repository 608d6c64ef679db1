// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "dsp/arithmetic.h"

// Both estimates come from the quiet blocks of a stretch, so they hold on a crowded channel
// and follow a change of gain at once.
namespace gr::skyprint::adsb {

constexpr int shortest_floor_stretch = 64;
constexpr int longest_floor_stretch = 16384;

//! The receiver's DC offset.
dsp::sample quiet_mean(const dsp::sample* samples, int count, dsp::sample previous = 0);

//! The mean of `power` where no burst is.
float quiet_level(const float* power, int count);

} // namespace gr::skyprint::adsb
