// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <cstdint>
#include <string>

namespace gr::skyprint::dsp {

//! How a file stores each real value. Integers come out with full scale at one.
class sample_format
{
public:
    //! From a SigMF data type, such as `cu8` or `rf32_be`, or WAV's `ri24_le`.
    explicit sample_format(const std::string& datatype);

    bool is_complex() const { return d_is_complex; }
    int value_bytes() const { return d_value_bytes; }
    //! A complex sample counts as two values.
    void convert(const uint8_t* bytes, float* out, int count) const
    {
        d_convert(bytes, out, count);
    }

private:
    bool d_is_complex;
    int d_value_bytes = 0;
    void (*d_convert)(const uint8_t*, float*, int) = nullptr;
};

} // namespace gr::skyprint::dsp
