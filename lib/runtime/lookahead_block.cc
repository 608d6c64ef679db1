// SPDX-License-Identifier: GPL-3.0-or-later
#include "lookahead_block.h"

#include "burst_block.h"

namespace gr::skyprint {

void lookahead_block::add_tag(uint64_t offset, gr::tag_t tag)
{
    tag.offset = offset;
    d_tags.emplace(offset, std::move(tag));
}

void lookahead_block::forecast(int, gr_vector_int& required)
{
    required[0] = d_given < d_ready.size() || input_ends_after(*this, 0, 0) ? 0 : 1;
}

int lookahead_block::general_work(int room,
                                  gr_vector_int& available,
                                  gr_vector_const_void_star& inputs,
                                  gr_vector_void_star& outputs)
{
    if (d_given == d_ready.size()) {
        if (d_finished)
            return WORK_DONE;
        d_ready.clear();
        d_given = 0;
        d_finished = input_ends_after(*this, 0, available[0]);
        std::vector<gr::tag_t> tags;
        get_tags_in_window(tags, 0, 0, available[0]);
        std::stable_sort(
            tags.begin(), tags.end(), [](auto& a, auto& b) { return a.offset < b.offset; });
        take(inputs[0], available[0], tags);
        consume_each(available[0]);
        if (d_finished)
            finish();
    }

    const int count = std::min<size_t>(room, d_ready.size() - d_given);
    std::copy_n(d_ready.data() + d_given, count, static_cast<float*>(outputs[0]));
    d_given += count;
    const auto later = d_tags.lower_bound(nitems_written(0) + count);
    for (auto due = d_tags.begin(); due != later; due = d_tags.erase(due))
        add_item_tag(0, due->second);
    return count;
}

} // namespace gr::skyprint
