// SPDX-License-Identifier: GPL-3.0-or-later
#include "stream_clock.h"

#include "foreign_pdu.h"

#include <algorithm>
#include <chrono>

namespace gr::skyprint {
namespace {
// Far longer than any block holds a burst back.
constexpr double memory_s = 30;
} // namespace

std::optional<double> tuning_in(const gr::tag_t& tag)
{
    return tag.key == keys::rx_freq ? read_frequency(tag.value) : std::nullopt;
}

void stream_clock::observe(std::vector<gr::tag_t> tags)
{
    if (d_anchors.empty()) {
        const std::chrono::duration<double> now =
            std::chrono::system_clock::now().time_since_epoch();
        d_anchors.push_back({ d_lost, int64_t(now.count()), std::fmod(now.count(), 1.0), NAN });
    }
    std::stable_sort(
        tags.begin(), tags.end(), [](auto& a, auto& b) { return a.offset < b.offset; });
    for (const gr::tag_t& tag : tags) {
        anchor next = d_anchors.back();
        next.fraction += (tag.offset + d_lost - next.position) / d_sample_rate;
        next.position = tag.offset + d_lost;
        if (const auto frequency_hz = tuning_in(tag)) {
            next.frequency_hz = *frequency_hz;
        } else if (tag.key == keys::rx_time && tag.value->is_tuple()) {
            const auto time = read_rx_time(tag.value);
            if (!time)
                throw std::invalid_argument("an rx_time tag must hold a tuple of whole and "
                                            "fractional Unix seconds, from 1970 to 9999");
            std::tie(next.seconds, next.fraction) = *time;
        } else {
            continue;
        }
        if (d_anchors.back().position == next.position)
            d_anchors.pop_back();
        d_anchors.push_back(next);
    }
    // The newest anchors may be far ahead of the bursts still to come, so some are always kept.
    while (d_anchors.size() > 1024 &&
           d_anchors[1].position + memory_s * d_sample_rate < d_anchors.back().position)
        d_anchors.pop_front();
}

const stream_clock::anchor& stream_clock::anchor_for(double position) const
{
    const auto later =
        std::partition_point(d_anchors.begin() + 1, d_anchors.end(), [&](const anchor& a) {
            return a.position <= position;
        });
    return later[-1];
}

void stream_clock::stamp(metadata& to, double position) const
{
    const anchor& from = anchor_for(position);
    const double after = from.fraction + (position - from.position) / d_sample_rate;
    const double whole = std::floor(after);
    const int64_t seconds = from.seconds + int64_t(whole);
    to.number(keys::offset_s, std::round(position / d_sample_rate * 1e9) / 1e9)
        .add(keys::rx_time,
             pmt::make_tuple(pmt::from_uint64(std::max<int64_t>(seconds, 0)),
                             pmt::from_double(seconds < 0 ? 0 : after - whole)));
}

} // namespace gr::skyprint
