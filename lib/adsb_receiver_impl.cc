// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/io_signature.h>
#include <gnuradio/skyprint/adsb_receiver.h>

#include "adsb/burst_meter.h"
#include "adsb/receiver.h"
#include "runtime/burst_block.h"

namespace gr::skyprint {

class adsb_receiver_impl : public adsb_receiver, public receiver_block
{
public:
    adsb_receiver_impl(double sample_rate,
                       bool measure,
                       const std::string& overload,
                       const std::string& station,
                       bool frames_only)
        : gr::block("adsb_receiver",
                    io_signature::make(1, 1, sizeof(gr_complex)),
                    io_signature::make(0, 0, 0)),
          receiver_block(sample_rate, overload, station, backlog_limit),
          d_receiver(sample_rate),
          d_frames_only(frames_only)
    {
        d_common.add(keys::type, keys::message).add(keys::link, keys::adsb);
        if (!frames_only)
            d_common.number(keys::frequency_hz, frequency_hz)
                .number(keys::sample_rate, sample_rate);
        if (measure)
            d_meter.emplace(sample_rate);
    }

private:
    static constexpr double frequency_hz = 1090e6;
    // A second of the busiest sky.
    static constexpr size_t backlog_limit = 2000;

    void receive(const gr_vector_const_void_star& inputs, int count) override
    {
        d_receiver.push(static_cast<const gr_complex*>(inputs[0]), count, d_found);
        publish_found();
    }

    void skip(int64_t count) override
    {
        d_receiver.skip(count, d_found);
        publish_found();
    }

    void publish_found()
    {
        for (adsb::burst& heard : d_found) {
            const double position = heard.first_sample + heard.frame_start;
            // A radio may be tuned a little to one side, to keep its DC offset out of the way.
            const double detuning_hz = d_clock.frequency_hz(position) - frequency_hz;
            heard.carrier_hz += std::abs(detuning_hz) < 2e6 ? detuning_hz : 0;
            metadata fields = d_common;
            if (d_frames_only)
                fields.tenths(keys::level_dbfs, heard.level_dbfs);
            else
                describe(heard, fields, position);
            fields.hex(keys::frame, heard.bits.bytes.data(), heard.bits.byte_count());
            queue(fields,
                  position,
                  d_frames_only ? d_no_samples : pmt::init_c32vector(heard.iq.size(), heard.iq));
        }
        d_found.clear();
        publish_queued();
    }

    void describe(const adsb::burst& heard, metadata& fields, double position)
    {
        const std::string identity = heard.bits.identity();
        fields.add(keys::identity, text_value(identity))
            .add(keys::sender, heard.bits.is_relayed() ? keys::ground : keys::aircraft)
            .integer(keys::df, heard.bits.format())
            .reception(heard)
            .number(keys::frame_start, heard.frame_start)
            .integer(keys::corrected_bits, heard.corrected_bits);
        if (d_meter && !sheds_fingerprint(fields, identity, position))
            fields.floats(keys::coefficients,
                          dsp::pack(d_meter->measure(
                              heard.iq.data(), heard.iq.size(), heard.frame_start, heard.bits)));
    }

    adsb::receiver d_receiver;
    bool d_frames_only;
    std::optional<adsb::burst_meter> d_meter;
    std::vector<adsb::burst> d_found;
    const pmt::pmt_t d_no_samples = pmt::make_c32vector(0, 0);
    //! Every PDU's dictionary ends in this one.
    metadata d_common;
};

adsb_receiver::sptr adsb_receiver::make(double sample_rate,
                                        bool measure,
                                        const std::string& overload,
                                        const std::string& station,
                                        bool frames_only)
{
    return gnuradio::make_block_sptr<adsb_receiver_impl>(
        sample_rate, measure, overload, station, frames_only);
}

} // namespace gr::skyprint
