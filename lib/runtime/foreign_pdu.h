// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "metadata.h"

namespace gr::skyprint {

/*!
 * The same PDU with an index, in which each documented key has its documented type.
 *
 * Other spellings that leave no doubt are read as that type: a whole number for a real, a symbol
 * for text, doubles for floats. Anything else throws std::invalid_argument, naming the key.
 */
SKYPRINT_API pmt::pmt_t indexed(const pmt::pmt_t& message);

//! A tuple of whole and fractional Unix seconds, from 1970 to 9999, or nothing.
std::optional<std::pair<int64_t, double>> read_rx_time(const pmt::pmt_t& value);
//! A number of hertz, from 1 MHz to 100 GHz, or nothing.
std::optional<double> read_frequency(const pmt::pmt_t& value);

} // namespace gr::skyprint
