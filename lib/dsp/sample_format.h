// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arithmetic.h"

#include <string>

namespace gr::skyprint::dsp {

//! How a file stores complex samples. Integers come out with full scale at one.
class sample_format
{
public:
    //! From a complex SigMF data type, such as `cu8` or `ci16_le`.
    explicit sample_format(const std::string& datatype);

    int bytes_per_sample() const { return 2 * d_value_bytes; }
    //! `bytes` is left in the machine's byte order.
    void convert(uint8_t* bytes, sample* out, int count) const;

private:
    int d_value_bytes = 0;
    bool d_big_endian = false;
    void (*d_convert)(const uint8_t*, float*, int) = nullptr;
};

} // namespace gr::skyprint::dsp
