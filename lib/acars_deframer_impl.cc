// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/io_signature.h>
#include <gnuradio/skyprint/acars_deframer.h>

#include "acars/differential_reader.h"
#include "dsp/rate_limits.h"
#include "runtime/acars_metadata.h"
#include "runtime/lookahead_block.h"

#include <list>

namespace gr::skyprint {

class acars_deframer_impl : public acars_deframer, public lookahead_block
{
public:
    explicit acars_deframer_impl(double sample_rate)
        : gr::block("acars_deframer",
                    io_signature::make(1, 1, sizeof(float)),
                    io_signature::make(1, 1, sizeof(float))),
          d_samples_per_bit(dsp::require_rate("The ACARS deframer", sample_rate, 4.8e3, 2.4e6) /
                            acars::bit_rate)
    {
    }

private:
    struct pending_frame {
        gr::tag_t tag;
        acars::differential_reader reader;
    };

    void take(const void* items, int count, const std::vector<gr::tag_t>& tags) override
    {
        d_held.append(static_cast<const float*>(items), count);
        for (const gr::tag_t& tag : tags) {
            if (tag.key == keys::sync) {
                const double start =
                    tag.offset + std::clamp(tag_fraction(tag.value), -d_samples_per_bit, 1.0);
                d_pending.push_back({ tag, { start, d_samples_per_bit } });
            } else {
                add_tag(tag.offset, tag);
            }
        }
        read_frames();
        d_held.move_out_before(d_pending.empty() ? d_held.end() : d_pending.front().tag.offset,
                               d_ready);
    }

    void finish() override
    {
        const int64_t end = d_held.end();
        d_held.append_zeros(16 * d_samples_per_bit);
        read_frames();
        d_held.move_out_before(end, d_ready);
    }

    void read_frames()
    {
        d_pending.remove_if([&](pending_frame& each) {
            each.reader.advance(d_held);
            if (each.reader.frame()) {
                metadata fields;
                each.tag.value =
                    add_frame(fields, *each.reader.frame()).merge(each.tag.value).dict();
                add_tag(each.tag.offset, each.tag);
            }
            return each.reader.finished();
        });
    }

    double d_samples_per_bit;
    dsp::sample_window<float> d_held;
    std::list<pending_frame> d_pending;
};

acars_deframer::sptr acars_deframer::make(double sample_rate)
{
    return gnuradio::make_block_sptr<acars_deframer_impl>(sample_rate);
}

} // namespace gr::skyprint
