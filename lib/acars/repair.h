// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "frame.h"

namespace gr::skyprint::acars {

/*!
 * The most probable frame of this length whose parity and CRC hold, if it can be believed.
 *
 * `soft` has eight log-likelihood ratios a byte, positive for one. Each character has a
 * probability for every reading of odd parity, and the search goes through the combinations in
 * which these multiply to at least a fixed share. The other readings pass the CRC by
 * chance once in 2^15, so their probability against the frame's bounds how often it is wrong.
 */
std::optional<frame_bytes> repair(const std::vector<float>& soft);

//! The byte that eight soft bits spell.
uint8_t byte_from_signs(const float* soft);

//! How much less probable, as a logarithm, `byte` is than what the signs spell.
float cost_of(uint8_t byte, const float* soft);

} // namespace gr::skyprint::acars
