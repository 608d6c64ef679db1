// SPDX-License-Identifier: GPL-3.0-or-later
#include "receiver.h"

#include "dsp/rate_limits.h"

namespace gr::skyprint::acars {
namespace {

constexpr double channel_spacing_hz = 25e3;
// Every channel that the highest rate holds, and more.
constexpr size_t most_channels = 4096;
// Room for the tones on a carrier 3 kHz off, and none for a neighbour that is as far off.
constexpr double pass_hz = 7.7e3, stop_hz = 12e3, channel_rate = 24e3;
// With so few channels, decoding all the time costs next to nothing.
constexpr size_t always_awake_channels = 4;
// A carrier's bin against the channel's mean. Noise passes once a minute on a channel; the
// weakest useful signal gives 25.
constexpr float carrier_prominence = 13;
constexpr double stays_awake_s = 0.06;
constexpr double longest_frame_s = (sync_bits + 8 * longest_frame) / bit_rate;
// Enough to push any frame through every filter and batch.
constexpr double flush_s = 0.15;
// The same frame within this, on any channel, is one burst: an image, or spill from a strong one.
constexpr double same_burst_s = 2e-3;

dsp::channelizer::design design_for(double sample_rate)
{
    return { sample_rate,
             channel_rate,
             std::min(pass_hz, 0.42 * sample_rate),
             std::min(stop_hz, 0.5 * sample_rate),
             channel::least_lead_s + 0.02 };
}

double farthest_offset_hz(double sample_rate)
{
    return std::max(sample_rate / 2 - pass_hz, 0.0);
}

bool fits_in_band(double sample_rate, double offset_hz)
{
    return std::abs(offset_hz) <= farthest_offset_hz(sample_rate) + 1;
}

bool is_better_copy(const burst& a, const burst& b)
{
    if (a.channel != b.channel)
        return a.level_dbfs > b.level_dbfs;
    // A DC offset that costs no SNR would still bend the fingerprint.
    const auto merit = [](const burst& copy) { return copy.snr_db + (copy.dc_removed ? 3 : 0); };
    return merit(a) > merit(b);
}

} // namespace

std::vector<double> channels_in_band(double sample_rate, double center_hz)
{
    dsp::require_rate("ACARS", sample_rate, lowest_rate, highest_rate);
    const double reach = farthest_offset_hz(sample_rate) + 1;
    std::vector<double> offsets;
    const double lowest = std::ceil((center_hz - reach) / channel_spacing_hz) * channel_spacing_hz;
    for (double offset = lowest - center_hz; offset <= reach; offset += channel_spacing_hz)
        offsets.push_back(offset);
    // A narrow recording of a channel that is off the grid.
    return offsets.empty() ? std::vector{ 0.0 } : offsets;
}

receiver::receiver(double sample_rate, signal_kind kind, const std::vector<double>& offsets_hz)
    : d_sample_rate(dsp::require_rate("ACARS", sample_rate, lowest_rate, highest_rate)),
      d_kind(kind),
      d_offsets_hz(offsets_hz)
{
    if (offsets_hz.empty() || offsets_hz.size() > most_channels)
        throw std::invalid_argument("ACARS takes 1 to " + std::to_string(most_channels) +
                                    " channels");
    for (double offset : offsets_hz)
        if (!fits_in_band(sample_rate, offset))
            throw std::invalid_argument(
                "a channel " + std::to_string(std::llround(offset)) +
                " Hz from the centre is outside the band, which reaches " +
                std::to_string(std::lround(farthest_offset_hz(sample_rate))) + " Hz either side");
    start();
}

void receiver::start()
{
    d_origin = d_position;
    d_channels.clear();
    d_inputs.clear();
    while (d_inputs.size() < (d_kind == signal_kind::iq ? 1 : d_offsets_hz.size()))
        d_inputs.push_back({ dsp::channelizer(design_for(d_sample_rate)) });
    d_block.resize(d_inputs[0].band.output_hop());
    d_parts = std::make_unique<demodulator_parts>(d_inputs[0].band.output_rate(), d_kind);
    for (size_t i = 0; i < d_offsets_hz.size(); ++i) {
        if (!fits_in_band(d_sample_rate, d_offsets_hz[i]))
            continue;
        d_channels.push_back(
            { channel(*d_parts, i), &d_inputs[i % d_inputs.size()], d_offsets_hz[i] });
        // A channel that holds 0 Hz is read twice, since a steady level there may be the
        // receiver's DC offset or a carrier that is always on.
        if (d_kind == signal_kind::iq && std::abs(d_offsets_hz[i]) < stop_hz) {
            d_channels.push_back(d_channels.back());
            d_channels.back().dc.emplace(blocks_in(1));
        }
    }
}

void receiver::push(const std::vector<const dsp::sample*>& inputs,
                    int64_t count,
                    std::vector<burst>& found)
{
    for (int64_t done = 0; done < count;) {
        const int taken = std::min<int64_t>(count - done, d_inputs[0].band.input_needed());
        bool complete = false;
        for (size_t i = 0; i < d_inputs.size(); ++i) {
            d_inputs[i].at_rail.front() +=
                d_inputs[i].clips.count(dsp::floats(inputs[i] + done), 2 * taken);
            complete = d_inputs[i].band.push(inputs[i] + done, taken);
        }
        done += taken;
        if (complete)
            process_block(found);
    }
    d_position += count;
}

void receiver::skip(int64_t count, std::vector<burst>& found)
{
    const int64_t resume_at = d_position + count;
    if (d_position > d_origin) {
        const std::vector<dsp::sample> silence(d_inputs[0].band.input_hop());
        for (int64_t block = 0; block < blocks_in(flush_s) + 2; ++block)
            push(std::vector(d_inputs.size(), silence.data()), silence.size(), found);
        report(INFINITY, found);
        start();
    }
    d_origin = d_position = resume_at;
}

void receiver::retune(const std::vector<double>& offsets_hz)
{
    d_offsets_hz = offsets_hz;
    start();
}

int64_t receiver::blocks_in(double seconds) const
{
    return std::ceil(seconds * d_sample_rate / d_inputs[0].band.input_hop());
}

void receiver::process_block(std::vector<burst>& found)
{
    const int64_t now = d_inputs[0].band.block_count();
    const bool always_awake =
        d_kind == signal_kind::audio || d_channels.size() <= always_awake_channels;
    // A sleeping channel wakes within a block or two of a carrier's start.
    double settled_s =
        (now - blocks_in(stays_awake_s)) * d_inputs[0].band.input_hop() / d_sample_rate;
    for (tuned_channel& tuned : d_channels) {
        const dsp::channelizer& band = tuned.source->band;
        if (tuned.dc)
            tuned.dc->observe(band.bins_around(0), farthest_carrier_hz / band.bin_hz());
        if (always_awake || tuned.dc || tuned.decoder.is_reading() || shows_carrier(tuned))
            tuned.awake_until = now + blocks_in(stays_awake_s);
        if (now > tuned.awake_until)
            continue;
        catch_up(tuned);
        settled_s = std::min(settled_s, tuned.decoder.settled_s());
    }
    for (input& source : d_inputs) {
        source.at_rail.push_front(0);
        source.at_rail.resize(blocks_in(longest_frame_s + flush_s) + 1);
    }
    report(settled_s - same_burst_s, found);
}

bool receiver::shows_carrier(const tuned_channel& tuned) const
{
    const dsp::channelizer& band = tuned.source->band;
    const int half = int(pass_hz / band.bin_hz()) / 8 * 8,
              nearby = farthest_carrier_hz / band.bin_hz();
    const float* x = dsp::floats(band.bins_around(tuned.offset_hz) - half);
    return dsp::vectorized([&] {
        // A Hann window, applied to the bins, keeps a strong neighbour's skirts out.
        float power[256];
        dsp::for_each_lane(2 * half, [&](int i) {
            const auto windowed = [&](int at) { return 2 * x[at] - x[at - 2] - x[at + 2]; };
            power[i] = dsp::power_of({ windowed(2 * i), windowed(2 * i + 1) });
        });
        const float mean = dsp::sum(power, 2 * half) / (2 * half);
        return dsp::peak_of(power + half - dsp::padded(2 * nearby) / 2, dsp::padded(2 * nearby)) >
               carrier_prominence * mean;
    });
}

void receiver::catch_up(tuned_channel& tuned)
{
    dsp::channelizer& band = tuned.source->band;
    if (tuned.next_block < band.oldest_block()) {
        tuned.next_block = band.oldest_block();
        tuned.decoder.restart(tuned.next_block * band.output_hop());
    }
    const size_t known = d_waiting.size();
    for (; tuned.next_block < band.block_count(); ++tuned.next_block) {
        band.extract(
            tuned.next_block, tuned.offset_hz, d_block.data(), tuned.dc ? tuned.dc->offset() : 0);
        tuned.decoder.push(d_block.data(), d_block.size(), d_waiting);
    }
    for (size_t i = known; i < d_waiting.size(); ++i) {
        d_waiting[i].clipped = was_clipped(*tuned.source, d_waiting[i]);
        d_waiting[i].dc_removed = tuned.dc.has_value();
    }
}

bool receiver::was_clipped(const input& source, const burst& heard) const
{
    const int64_t first = blocks_in(heard.time_s), last = blocks_in(heard.end_s()) - 1;
    int64_t at_rail = 0;
    for (size_t age = 0; age < source.at_rail.size(); ++age) {
        const int64_t block = source.band.block_count() - 1 - age;
        at_rail += block >= first && block <= last ? source.at_rail[age] : 0;
    }
    return at_rail > dsp::clipped_share * (heard.end_s() - heard.time_s) * d_sample_rate;
}

void receiver::report(double before_s, std::vector<burst>& found)
{
    std::stable_sort(d_waiting.begin(), d_waiting.end(), [](const burst& a, const burst& b) {
        return a.time_s < b.time_s;
    });
    while (!d_waiting.empty() && d_waiting.front().time_s < before_s) {
        burst first = std::move(d_waiting.front());
        d_waiting.erase(d_waiting.begin());
        for (auto other = d_waiting.begin(); other != d_waiting.end();) {
            // Each audio input is a radio of its own, and reports what it hears.
            const bool same = other->time_s - first.time_s < same_burst_s &&
                              other->frame.bytes == first.frame.bytes &&
                              (d_kind == signal_kind::iq || other->channel == first.channel);
            if (same && is_better_copy(*other, first))
                std::swap(*other, first);
            other = same ? d_waiting.erase(other) : std::next(other);
        }
        first.time_s += d_origin / d_sample_rate;
        found.push_back(std::move(first));
    }
}

} // namespace gr::skyprint::acars
