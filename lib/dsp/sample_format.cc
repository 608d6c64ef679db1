// SPDX-License-Identifier: GPL-3.0-or-later
#include "sample_format.h"

#include <limits>
#include <stdexcept>

namespace gr::skyprint::dsp {
namespace {

template <class Value>
void to_floats(const uint8_t* bytes, float* out, int count)
{
    // Unsigned samples are centred between two codes, as dongles make them.
    constexpr double highest = std::is_integral_v<Value> ? std::numeric_limits<Value>::max() : 0;
    constexpr float centre = std::is_unsigned_v<Value> ? highest / 2 : 0;
    constexpr float scale = 1 / (std::is_unsigned_v<Value> ? highest / 2 : highest + 1);
    vectorized([=] {
        for_each_lane(count, [&](int i) {
            out[i] = (float(load<Value>(bytes + i * sizeof(Value))) - centre) * scale;
        });
    });
}

} // namespace

sample_format::sample_format(const std::string& datatype)
{
    const auto accept = [&](const std::string& name, auto value) {
        if (datatype == name || datatype == name + "_le" || datatype == name + "_be") {
            d_value_bytes = sizeof value;
            d_big_endian = datatype == name + "_be";
            d_convert = to_floats<decltype(value)>;
        }
    };
    accept("cu8", uint8_t{});
    accept("ci8", int8_t{});
    accept("cu16", uint16_t{});
    accept("ci16", int16_t{});
    accept("cu32", uint32_t{});
    accept("ci32", int32_t{});
    accept("cf32", float{});
    accept("cf64", double{});
    if (!d_convert)
        throw std::invalid_argument("'" + datatype + "' is not a complex SigMF data type");
}

void sample_format::convert(uint8_t* bytes, sample* out, int count) const
{
    if (d_big_endian)
        for (int i = 0; i < 2 * count; ++i)
            std::reverse(bytes + i * d_value_bytes, bytes + (i + 1) * d_value_bytes);
    d_convert(bytes, floats(out), 2 * count);
}

} // namespace gr::skyprint::dsp
