// SPDX-License-Identifier: GPL-3.0-or-later
#include "frame.h"

#include <algorithm>

namespace gr::skyprint::acars {
namespace {
constexpr int ack_index = 8, label_index = 9;
constexpr size_t msgno_length = 4, flight_length = 6;
constexpr char nak = 0x15;

bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

//! Equipment that sends no block id starts its text with four digits, an airline and four more.
bool starts_like_a_downlink(const std::string& text)
{
    const auto digits_at = [&](int first) {
        return std::all_of(&text[first], &text[first + 4], is_digit);
    };
    return text.size() >= msgno_length + flight_length && digits_at(0) && digits_at(6);
}

} // namespace

uint16_t crc_of(const uint8_t* bytes, int count, uint16_t state)
{
    for (int i = 0; i < count; ++i) {
        state ^= bytes[i];
        for (int bit = 0; bit < 8; ++bit)
            state = state >> 1 ^ (state & 1 ? 0x8408 : 0);
    }
    return state;
}

std::vector<bool> bits_on_air(const frame_bytes& frame)
{
    frame_bytes bytes(sync_bytes.begin(), sync_bytes.end());
    bytes.insert(bytes.end(), frame.begin(), frame.end());
    std::vector<bool> bits;
    for (uint8_t byte : bytes)
        for (int bit = 0; bit < 8; ++bit)
            bits.push_back(byte >> bit & 1);
    return bits;
}

std::optional<message> parse(const frame_bytes& frame)
{
    const int length = int(frame.size()) - trailer_length;
    if (length < block_id_index)
        return std::nullopt;
    std::string characters(frame.begin(), frame.begin() + length);
    for (char& character : characters)
        character &= 0x7F;

    // Some old equipment sends no block id.
    const bool has_block_id = length > block_id_index && characters[block_id_index] != stx;
    const int text_index = block_id_index + has_block_id;
    if (length > text_index && characters[text_index] != stx)
        return std::nullopt;

    message fields;
    fields.mode = characters.substr(0, 1);
    fields.tail = characters.substr(address_index, address_length);
    fields.tail.erase(0, fields.tail.find_first_not_of(std::string(". \0", 3)));
    fields.label = characters.substr(label_index, 2);
    if (fields.label[1] == del)
        fields.label[1] = 'd';
    if (characters[ack_index] != nak)
        fields.ack = characters.substr(ack_index, 1);
    const char block_id = has_block_id ? characters[block_id_index] : '\0';
    if (block_id != '\0')
        fields.block_id = std::string(1, block_id);
    fields.more_follows = frame[length] == etb;

    fields.text = characters.substr(std::min(text_index + 1, length));
    fields.from_ground = has_block_id ? !is_digit(block_id) : !starts_like_a_downlink(fields.text);
    if (!fields.from_ground && fields.text.size() >= msgno_length + flight_length) {
        fields.msgno = fields.text.substr(0, msgno_length);
        fields.flight = fields.text.substr(msgno_length, flight_length);
        fields.text.erase(0, msgno_length + flight_length);
    }
    return fields;
}

} // namespace gr::skyprint::acars
