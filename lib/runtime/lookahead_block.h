// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>

#include <map>

namespace gr::skyprint {

//! A block with one float output that must see further input before it can give an item.
//! Unlike one built on `set_history`, it has no delay and gives the end of the stream too.
class lookahead_block : virtual public gr::block
{
public:
    void forecast(int, gr_vector_int& required) override;
    int general_work(int room,
                     gr_vector_int& available,
                     gr_vector_const_void_star& inputs,
                     gr_vector_void_star& outputs) override;

protected:
    lookahead_block() { set_tag_propagation_policy(TPP_DONT); }

    //! Both append to `d_ready`, and add tags no later than their items.
    virtual void take(const void* items, int count, const std::vector<gr::tag_t>& tags) = 0;
    virtual void finish() = 0;

    void add_tag(uint64_t offset, gr::tag_t tag);

    std::vector<float> d_ready;

private:
    std::multimap<uint64_t, gr::tag_t> d_tags;
    size_t d_given = 0;
    bool d_finished = false;
};

} // namespace gr::skyprint
