// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gr::skyprint::dsp {

//! A contiguous stretch of a stream, addressed by 64-bit position in that stream.
template <class T>
class sample_window
{
public:
    //! Starts at `position`, after `lead` zeros.
    explicit sample_window(int64_t position = 0, int lead = 0) { restart(position, lead); }

    void restart(int64_t position, int lead)
    {
        d_origin = d_begin = d_end = position - lead;
        std::fill_n(extend(lead), lead, T{});
    }

    int64_t begin() const { return d_begin; }
    int64_t end() const { return d_end; }
    T* at(int64_t position) { return d_items.data() + (position - d_origin); }
    const T* at(int64_t position) const { return d_items.data() + (position - d_origin); }

    //! Room for `count` more items, which the caller fills. Invalidates pointers.
    T* extend(int64_t count)
    {
        if (d_end + count - d_origin > static_cast<int64_t>(d_items.size())) {
            if (d_begin > d_origin)
                std::copy(at(d_begin), at(d_end), d_items.begin());
            d_origin = d_begin;
            const size_t roomy = 2 * (d_end - d_begin) + count;
            d_items.resize(std::max(d_items.size(), roomy));
        }
        d_end += count;
        return at(d_end - count);
    }

    void append(const T* items, int64_t count) { std::copy_n(items, count, extend(count)); }
    void append_zeros(int64_t count) { std::fill_n(extend(count), count, T{}); }
    void discard_before(int64_t position) { d_begin = std::clamp(position, d_begin, d_end); }

    //! Appends the items before `position` to `out`, and discards them.
    void move_out_before(int64_t position, std::vector<T>& out)
    {
        const int64_t first = d_begin;
        discard_before(position);
        out.insert(out.end(), at(first), at(d_begin));
    }

    //! A copy of [from, to), with zeros for whatever is outside the window.
    std::vector<T> slice(int64_t from, int64_t to) const
    {
        std::vector<T> items(to - from);
        const int64_t low = std::max(from, d_begin), high = std::min(to, d_end);
        if (low < high)
            std::copy(at(low), at(high), items.begin() + (low - from));
        return items;
    }

private:
    std::vector<T> d_items;
    int64_t d_origin, d_begin, d_end;
};

} // namespace gr::skyprint::dsp
