// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel.h"
#include "dc_tracker.h"
#include "dsp/channelizer.h"
#include "dsp/clipping.h"

#include <deque>

namespace gr::skyprint::acars {

//! The offsets from `center_hz` of every 25 kHz channel that fits in the band.
std::vector<double> channels_in_band(double sample_rate, double center_hz);

/*!
 * ACARS bursts, in order of time, from channels of one IQ stream or from several of audio.
 *
 * It works on blocks at fixed places in the stream, so how the samples are handed in has no
 * effect on the result.
 */
class receiver
{
public:
    //! For audio, each channel is an input of its own and its offset is zero.
    receiver(double sample_rate, signal_kind kind, const std::vector<double>& offsets_hz);

    const std::vector<double>& offsets_hz() const { return d_offsets_hz; }
    double channel_rate() const { return d_parts->sample_rate; }

    //! `inputs` has one pointer for IQ, or one for each channel of audio.
    void
    push(const std::vector<const dsp::sample*>& inputs, int64_t count, std::vector<burst>& found);
    //! Reports the rest, as if silence followed, then carries on `count` samples later.
    void skip(int64_t count, std::vector<burst>& found);
    //! Call after `skip`. A channel whose offset is outside the band is not heard.
    void retune(const std::vector<double>& offsets_hz);

private:
    struct input {
        dsp::channelizer band;
        //! How many values of each of the last blocks hit the converter's limit, newest first.
        std::deque<int> at_rail = { 0 };
        dsp::clip_counter clips = {};
    };
    struct tuned_channel {
        channel decoder;
        input* source;
        double offset_hz;
        std::optional<dc_tracker> dc = {};
        int64_t next_block = 0;
        int64_t awake_until = 0; //!< a block
    };

    void start();
    void process_block(std::vector<burst>& found);
    bool shows_carrier(const tuned_channel& tuned) const;
    void catch_up(tuned_channel& tuned);
    bool was_clipped(const input& source, const burst& heard) const;
    void report(double before_s, std::vector<burst>& found);
    int64_t blocks_in(double seconds) const;

    double d_sample_rate;
    signal_kind d_kind;
    std::vector<double> d_offsets_hz;
    std::vector<input> d_inputs;
    std::unique_ptr<demodulator_parts> d_parts;
    std::vector<tuned_channel> d_channels;
    std::vector<dsp::sample> d_block;

    int64_t d_origin = 0;   //!< where in the stream the channelizers started
    int64_t d_position = 0; //!< in the stream
    std::vector<burst> d_waiting;
};

} // namespace gr::skyprint::acars
