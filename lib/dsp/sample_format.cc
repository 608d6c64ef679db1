// SPDX-License-Identifier: GPL-3.0-or-later
#include "sample_format.h"

#include "simd.h"

#include <stdexcept>
#include <type_traits>

namespace gr::skyprint::dsp {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

//! The `Size` bytes at `bytes`, as the highest of a word.
template <class Word, int Size, bool BigEndian>
Word word_at(const uint8_t* bytes)
{
    if constexpr (Size == 3)
        return Word(bytes[BigEndian ? 0 : 2]) << 24 | bytes[1] << 16 |
               bytes[BigEndian ? 2 : 0] << 8;
    else if constexpr (Size == 1 || !BigEndian)
        return load<Word>(bytes);
    else if constexpr (Size == 2)
        return __builtin_bswap16(load<Word>(bytes));
    else if constexpr (Size == 4)
        return __builtin_bswap32(load<Word>(bytes));
    else
        return __builtin_bswap64(load<Word>(bytes));
}

template <char Kind, class Word>
float value_of(Word word)
{
    using Signed = std::make_signed_t<Word>;
    constexpr Word half = Word(1) << (8 * sizeof(Word) - 1);
    if constexpr (Kind == 'f')
        return load<std::conditional_t<sizeof(Word) == 4, float, double>>(&word);
    else if constexpr (Kind == 'i')
        return Signed(word) * (1.0f / half);
    else // Unsigned samples are centred between two codes, as dongles make them.
        return (Signed(word ^ half) + 0.5f) * float(1 / (half - 0.5));
}

template <char Kind, class Word, int Size, bool BigEndian>
void to_floats(const uint8_t* bytes, float* out, int count)
{
    vectorized([=] {
        for_each_lane(count, [&](int i) {
            out[i] = value_of<Kind>(word_at<Word, Size, BigEndian>(bytes + i * Size));
        });
    });
}

struct value_type {
    std::string name;
    int bytes;
    void (*little_endian)(const uint8_t*, float*, int);
    void (*big_endian)(const uint8_t*, float*, int);
};

template <char Kind, class Word, int Size = sizeof(Word)>
value_type describe()
{
    return { Kind + std::to_string(8 * Size),
             Size,
             to_floats<Kind, Word, Size, false>,
             to_floats<Kind, Word, Size, true> };
}

} // namespace

sample_format::sample_format(const std::string& datatype) : d_is_complex(datatype[0] == 'c')
{
    for (const value_type& type : { describe<'u', uint8_t>(),
                                    describe<'i', uint8_t>(),
                                    describe<'u', uint16_t>(),
                                    describe<'i', uint16_t>(),
                                    describe<'i', uint32_t, 3>(),
                                    describe<'u', uint32_t>(),
                                    describe<'i', uint32_t>(),
                                    describe<'f', uint32_t>(),
                                    describe<'f', uint64_t>() }) {
        const std::string name = (d_is_complex ? 'c' : 'r') + type.name;
        if (datatype == name || datatype == name + "_le" || datatype == name + "_be") {
            d_value_bytes = type.bytes;
            d_convert = datatype == name + "_be" ? type.big_endian : type.little_endian;
            return;
        }
    }
    throw std::invalid_argument("'" + datatype + "' is not a SigMF data type");
}

} // namespace gr::skyprint::dsp
