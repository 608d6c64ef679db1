// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "acars/deframer.h"
#include "metadata.h"

namespace gr::skyprint {

//! Adds all that an ACARS frame itself says.
inline metadata& add_frame(metadata& to, const acars::checked_frame& frame)
{
    const acars::message& fields = frame.fields;
    return to.add(keys::type, keys::message)
        .add(keys::link, keys::acars)
        .text(keys::identity, fields.tail.empty() ? std::nullopt : std::optional(fields.tail))
        .add(keys::sender, fields.from_ground ? keys::ground : keys::aircraft)
        .text(keys::mode, fields.mode)
        .text(keys::ack, fields.ack)
        .text(keys::label, fields.label)
        .text(keys::block_id, fields.block_id)
        .text(keys::msgno, fields.msgno)
        .text(keys::flight, fields.flight)
        .text(keys::text, fields.text)
        .flag(keys::more_follows, fields.more_follows)
        .hex(keys::frame, frame.bytes.data(), frame.bytes.size())
        .integer(keys::corrected_bits, frame.corrected_bits);
}

} // namespace gr::skyprint
