// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/io_signature.h>
#include <gnuradio/skyprint/am_msk_demod.h>

#include "acars/delay_multiplier.h"
#include "runtime/lookahead_block.h"

namespace gr::skyprint {

class am_msk_demod_impl : public am_msk_demod, public lookahead_block
{
public:
    am_msk_demod_impl(double sample_rate, int decimation)
        : gr::block("am_msk_demod",
                    io_signature::make(1, 1, sizeof(gr_complex)),
                    io_signature::make(1, 1, sizeof(float))),
          d_demodulator(sample_rate, decimation),
          d_decimation(decimation)
    {
        set_relative_rate(1, uint64_t(decimation));
    }

private:
    void take(const void* items, int count, const std::vector<gr::tag_t>& tags) override
    {
        for (const gr::tag_t& tag : tags)
            add_tag(tag.offset / d_decimation, tag);
        d_demodulator.push(static_cast<const gr_complex*>(items), count, d_ready);
    }

    void finish() override { d_demodulator.flush(d_ready); }

    acars::delay_multiplier d_demodulator;
    int d_decimation;
};

am_msk_demod::sptr am_msk_demod::make(double sample_rate, int decimation)
{
    return gnuradio::make_block_sptr<am_msk_demod_impl>(sample_rate, decimation);
}

} // namespace gr::skyprint
