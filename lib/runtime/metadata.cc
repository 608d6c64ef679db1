// SPDX-License-Identifier: GPL-3.0-or-later
#include "metadata.h"

namespace gr::skyprint {
namespace {

//! The deleter of a PDU, which owns the pair itself.
struct indexed_pair {
    pmt::pmt_t pair;
    metadata index;

    void operator()(pmt::pmt_base*) { *this = {}; }
};

} // namespace

metadata::metadata(const pmt::pmt_t& earlier_pdu)
    : d_dict(index_of(earlier_pdu)->d_dict),
      d_earlier_pdu(earlier_pdu),
      d_earlier(index_of(earlier_pdu))
{
}

metadata::metadata(pmt::pmt_t dict, std::vector<entry> entries)
    : d_dict(std::move(dict)),
      d_entries(std::move(entries))
{
}

const metadata* metadata::index_of(const pmt::pmt_t& pdu)
{
    const auto* owner = std::get_deleter<indexed_pair>(pdu);
    // A block may have given the pair another dictionary, with set_car.
    return owner && pmt::car(pdu) == owner->index.d_dict ? &owner->index : nullptr;
}

pmt::pmt_t metadata::into_pdu(const pmt::pmt_t& samples) &&
{
    const pmt::pmt_t pair = pmt::cons(d_dict, samples);
    return d_is_indexed ? pmt::pmt_t(pair.get(), indexed_pair{ pair, std::move(*this) }) : pair;
}

const metadata::value* metadata::find(const pmt::pmt_t& key) const
{
    for (auto each = d_entries.rbegin(); each != d_entries.rend(); ++each)
        if (each->key == key.get())
            return &each->held;
    return d_earlier ? d_earlier->find(key) : nullptr;
}

metadata& metadata::add(const pmt::pmt_t& key, value held)
{
    d_dict = pmt::dcons(pmt::cons(unowned(key.get()), to_pmt(held)), d_dict);
    // One allocation holds all that a receiver, or a later stage, usually adds.
    d_entries.reserve(d_earlier ? 4 : 24);
    d_entries.push_back({ key.get(), std::move(held) });
    return *this;
}

metadata& metadata::set(const pmt::pmt_t& key, value held)
{
    if (find(key))
        d_dict = pmt::dict_delete(d_dict, key);
    return add(key, std::move(held));
}

metadata& metadata::hex(const pmt::pmt_t& key, const uint8_t* bytes, int count)
{
    std::string digits(2 * count, '0');
    for (int i = 0; i < 2 * count; ++i)
        digits[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return add(key, text_value(digits));
}

metadata& metadata::merge(const pmt::pmt_t& tag_value)
{
    d_is_indexed = false;
    if (pmt::is_dict(tag_value))
        for (auto rest = pmt::reverse(tag_value); pmt::is_pair(rest); rest = pmt::cdr(rest))
            d_dict = pmt::dict_add(d_dict, pmt::caar(rest), pmt::cdar(rest));
    return *this;
}

pmt::pmt_t metadata::to_pmt(const value& held)
{
    if (const auto* real = std::get_if<double>(&held))
        return pmt::from_double(*real);
    if (const auto* other = std::get_if<pmt::pmt_t>(&held))
        return *other;
    if (const auto* count = std::get_if<long>(&held))
        return pmt::from_long(*count);
    if (const auto* truth = std::get_if<bool>(&held))
        return pmt::from_bool(*truth);
    return pmt::PMT_NIL;
}

double tag_fraction(const pmt::pmt_t& tag_value)
{
    if (!pmt::is_dict(tag_value))
        return 0;
    const pmt::pmt_t fraction = pmt::dict_ref(tag_value, keys::fraction, pmt::from_double(0));
    if (!pmt::is_real(fraction) || !(std::abs(pmt::to_double(fraction)) <= 1e3))
        throw std::invalid_argument("a tag's `fraction` must be a real number of samples, "
                                    "within 1000");
    return pmt::to_double(fraction);
}

} // namespace gr::skyprint
