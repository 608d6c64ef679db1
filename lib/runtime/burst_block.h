// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "message_flow.h"
#include "stream_clock.h"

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

    //! Adds the keys that place a burst, and makes it a PDU.
    void queue(metadata& fields, double position, const pmt::pmt_t& samples);
    //! PDUs that go out together wake the next block once.
    void publish_queued();
    //! Feeds the clock with the tags on the next `count` items of input 0.
    void observe_tags(int count);
    bool is_behind() const { return d_backlog.deepest() > d_backlog_limit; }
    void wait_for_downstream() const { d_backlog.wait_until_within(d_backlog_limit); }

    stream_clock d_clock;

private:
    std::deque<pmt::pmt_t> d_pdus;
    size_t d_published = 0; //!< how many of those, oldest first
    pmt::pmt_t d_station;
    size_t d_backlog_limit;
    message_flow::backlog d_backlog;
};

/*!
 * A burst block whose inputs run in step.
 *
 * The scheduler ends a sink as soon as its input is empty and done, with no last call in which
 * to publish what it holds. So one item is always left unread until it is the very last.
 */
class receiver_block : public burst_block
{
public:
    void forecast(int, gr_vector_int& required) override;
    int general_work(int,
                     gr_vector_int& available,
                     gr_vector_const_void_star& inputs,
                     gr_vector_void_star&) override;

protected:
    receiver_block(double sample_rate,
                   const std::string& overload,
                   const std::string& station,
                   size_t backlog_limit);

    virtual void receive(const gr_vector_const_void_star& inputs, int count) = 0;
    //! Reports every burst so far, and goes on `count` samples later.
    virtual void skip(int count) = 0;

private:
    bool d_sheds;
    uint64_t d_shed_samples = 0, d_next_warning = 1;
};

} // namespace gr::skyprint
