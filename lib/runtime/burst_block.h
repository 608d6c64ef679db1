// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "message_flow.h"
#include "stream_clock.h"

#include <gnuradio/skyprint/receiver.h>

#include <atomic>

namespace gr::skyprint {

int items_waiting(const gr::block& block, int input);
//! Whether `available` items are the last that this input will ever have.
bool input_ends_after(const gr::block& block, int input, int available);

//! A block that turns streams into PDUs on its port "out".
class burst_block : virtual public gr::block
{
public:
    bool start() override;
    bool stop() override;

protected:
    burst_block(double sample_rate, const std::string& station, size_t backlog_limit);

    //! Adds the keys that place a burst, and makes `fields` into a PDU.
    void queue(metadata& fields, double position, const pmt::pmt_t& samples);
    //! PDUs that go out together wake the next block once.
    void publish_queued();
    //! Feeds the clock with the tags on the next `count` items of input 0.
    void observe_tags(int count);
    //! The deepest queue downstream, as a share of the limit.
    double backlog_share() const { return double(d_backlog.deepest()) / d_backlog_limit; }
    void wait_for_downstream() const { d_backlog.wait_until_within(d_backlog_limit); }

    stream_clock d_clock;

private:
    std::deque<pmt::pmt_t> d_pdus;
    size_t d_published = 0; //!< how many of those, oldest first
    metadata::value d_station;
    size_t d_backlog_limit;
    message_flow::backlog d_backlog;
};

/*!
 * A burst block whose inputs run in step.
 *
 * The scheduler ends a sink as soon as its input is empty and done, with no last call in which
 * to publish what it holds. So one item is always left unread until it is the very last.
 */
class receiver_block : virtual public receiver, public burst_block
{
public:
    void forecast(int, gr_vector_int& required) override;
    int general_work(int,
                     gr_vector_int& available,
                     gr_vector_const_void_star& inputs,
                     gr_vector_void_star&) override;
    uint64_t shed_fingerprints() const override { return d_shed_fingerprints; }
    uint64_t shed_samples() const override { return d_shed_samples; }

protected:
    receiver_block(double sample_rate,
                   const std::string& overload,
                   const std::string& station,
                   size_t backlog_limit);

    virtual void receive(const gr_vector_const_void_star& inputs, int count) = 0;
    //! Reports every burst so far, and goes on `count` samples later.
    virtual void skip(int64_t count) = 0;
    //! An `rx_freq` tag says that the next sample is from this frequency.
    virtual void retune(double) {}
    //! Marks and counts a burst for whose fingerprint there is no time.
    bool sheds_fingerprint(metadata& fields, std::string_view identity, double position);

private:
    enum class effort { full, thinned, frames_only, none };

    //! Acts on a gap or a tuning that comes first. Returns how many items precede the next one.
    int items_before_break(int count);
    effort affordable_effort(int items_waiting) const;

    double d_input_rate;
    bool d_sheds;
    int d_last_count = 0;
    effort d_effort = effort::full;
    //! By a hash of the identity, the position until which its bursts are thinned out.
    std::vector<double> d_thinned_until = std::vector<double>(4096);
    std::atomic<uint64_t> d_shed_fingerprints = 0, d_shed_samples = 0;
    uint64_t d_next_warning = 1;
};

} // namespace gr::skyprint
