// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "keys.h"

#include <cmath>
#include <optional>
#include <string_view>

namespace gr::skyprint {

inline pmt::pmt_t text_value(std::string_view text)
{
    return pmt::init_u8vector(text.size(), reinterpret_cast<const uint8_t*>(text.data()));
}

//! Builds a PMT dictionary without searching it, so each key must be added once only.
class metadata
{
public:
    explicit metadata(pmt::pmt_t entries = pmt::make_dict()) : d_entries(std::move(entries)) {}

    const pmt::pmt_t& dict() const { return d_entries; }

    metadata& add(const pmt::pmt_t& key, const pmt::pmt_t& value)
    {
        d_entries = pmt::dcons(pmt::cons(key, value), d_entries);
        return *this;
    }
    metadata& flag(const pmt::pmt_t& key, bool value) { return add(key, pmt::from_bool(value)); }
    metadata& integer(const pmt::pmt_t& key, long value) { return add(key, pmt::from_long(value)); }

    //! NaN stands for unknown, and becomes nil.
    metadata& number(const pmt::pmt_t& key, double value)
    {
        return add(key, std::isfinite(value) ? pmt::from_double(value) : pmt::PMT_NIL);
    }
    metadata& tenths(const pmt::pmt_t& key, double value)
    {
        return number(key, std::round(10 * value) / 10);
    }

    metadata& text(const pmt::pmt_t& key, const std::optional<std::string>& value)
    {
        return add(key, value ? text_value(*value) : pmt::PMT_NIL);
    }
    metadata& hex(const pmt::pmt_t& key, const uint8_t* bytes, int count)
    {
        std::string digits(2 * count, '0');
        for (int i = 0; i < 2 * count; ++i)
            digits[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
        return add(key, text_value(digits));
    }
    metadata& floats(const pmt::pmt_t& key, const std::vector<float>& values)
    {
        return add(key, pmt::init_f32vector(values.size(), values));
    }

    //! Adds the entries of a tag's dictionary, if that is what it holds.
    metadata& merge(const pmt::pmt_t& tag_value)
    {
        if (pmt::is_dict(tag_value))
            for (auto rest = pmt::reverse(tag_value); pmt::is_pair(rest); rest = pmt::cdr(rest))
                d_entries = pmt::dict_add(d_entries, pmt::caar(rest), pmt::cdar(rest));
        return *this;
    }

    //! What every receiver says of the signal.
    template <class Burst>
    metadata& reception(const Burst& heard)
    {
        return number(keys::carrier_offset_hz, std::round(heard.carrier_hz))
            .tenths(keys::snr_db, heard.snr_db)
            .tenths(keys::level_dbfs, heard.level_dbfs)
            .tenths(keys::noise_dbfs, heard.noise_dbfs)
            .flag(keys::clipped, heard.clipped)
            .flag(keys::overlapped, heard.overlapped);
    }

private:
    pmt::pmt_t d_entries;
};

//! By how much of a sample a tag's event comes after the tag.
inline double tag_fraction(const pmt::pmt_t& tag_value)
{
    const bool has_one = pmt::is_dict(tag_value) && pmt::dict_has_key(tag_value, keys::fraction);
    return has_one ? pmt::to_double(pmt::dict_ref(tag_value, keys::fraction, pmt::PMT_NIL)) : 0;
}

inline pmt::pmt_t station_value(const std::string& name)
{
    return name.empty() ? pmt::PMT_NIL : pmt::intern(name);
}

} // namespace gr::skyprint
