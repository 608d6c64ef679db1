// SPDX-License-Identifier: GPL-3.0-or-later
#include "signals.h"

#include "acars/burst_meter.h"
#include "acars/delay_multiplier.h"
#include "acars/differential_reader.h"
#include "acars/receiver.h"

#include <boost/test/unit_test.hpp>

using namespace test;

namespace {

std::optional<acars::checked_frame> deframe(const acars::frame_bytes& bytes,
                                            std::vector<int> weakly_wrong = {})
{
    std::vector<float> soft;
    for (uint8_t byte : bytes)
        for (int bit = 0; bit < 8; ++bit)
            soft.push_back(byte >> bit & 1 ? 1 : -1);
    for (int bit : weakly_wrong)
        soft[bit] *= -0.05f;
    acars::deframer deframer;
    for (size_t i = 0; i < bytes.size() && !deframer.finished(); ++i)
        deframer.push(&soft[8 * i]);
    return deframer.frame();
}

std::vector<acars::burst> receive(const samples& stream,
                                  double rate,
                                  std::vector<double> offsets_hz = { 0 },
                                  size_t piece = 1 << 30)
{
    acars::receiver receiver(rate, acars::signal_kind::iq, offsets_hz);
    std::vector<acars::burst> found;
    for (size_t done = 0; done < stream.size(); done += piece)
        receiver.push({ &stream[done] }, std::min(piece, stream.size() - done), found);
    receiver.skip(0, found);
    return found;
}

} // namespace

BOOST_AUTO_TEST_CASE(crc_is_kermit)
{
    BOOST_TEST(acars::crc_of(reinterpret_cast<const uint8_t*>("123456789"), 9) == 0x2189);
}

BOOST_AUTO_TEST_CASE(off_air_frames_parse)
{
    const acars::message down = deframe(downlink).value().fields;
    BOOST_TEST((down.tail == "PH-BXR" && down.label == "5V" && down.block_id == "4"));
    BOOST_TEST((down.msgno == "S53A" && down.flight == "KL1681" && down.text.empty()));
    BOOST_TEST((!down.from_ground && !down.ack && !down.more_follows));

    const acars::message up = deframe(uplink).value().fields;
    BOOST_TEST((up.tail == "LN-DYY" && up.label == "_d" && up.block_id == "A" && up.ack == "5"));
    BOOST_TEST((up.from_ground && !up.msgno && !up.flight));
}

BOOST_AUTO_TEST_CASE(weak_bits_are_repaired_anywhere)
{
    // One in the tail, two in one character, one in ETX and one in the CRC.
    const auto repaired = deframe(downlink, { 20, 8 * 15, 8 * 15 + 3, 8 * 23 + 1, 8 * 25 });
    BOOST_TEST_REQUIRE(repaired.has_value());
    BOOST_TEST(repaired->bytes == downlink);
    BOOST_TEST(repaired->corrected_bits == 5);
}

BOOST_AUTO_TEST_CASE(sure_bits_that_are_wrong_lose_the_frame)
{
    auto damaged = downlink;
    damaged[15] ^= 0x03;
    BOOST_TEST(!deframe(damaged));
}

BOOST_AUTO_TEST_CASE(a_repaired_frame_with_a_garbled_tail_is_rejected)
{
    auto garbled = downlink;
    garbled[3] = '|';
    const uint16_t crc = acars::crc_of(garbled.data(), garbled.size() - 3);
    garbled.end()[-3] = crc & 0xFF, garbled.end()[-2] = crc >> 8;
    BOOST_TEST(deframe(garbled).has_value());
    BOOST_TEST(!deframe(garbled, { 8 * 15 }));
}

BOOST_AUTO_TEST_CASE(acars_receiver_takes_any_offset_clock_and_prekey)
{
    for (double rate : { 16e3, 25e3, 44.1e3, 250e3 }) {
        for (const radio unit : { radio{ 1, 3000, 500, 0.85, 0 },
                                  radio{ 1, -3000, -500, 0.5, 27 },
                                  radio{ 1, 0, 0, 1, 450 } }) {
            // The stream ends with the burst.
            samples stream = noise(0.3075 * rate, 1e-6 * rate, 1);
            add_burst(stream, rate, 0.2, downlink, unit);
            const auto found = receive(stream, rate);
            BOOST_TEST_REQUIRE(found.size() == 1u);
            BOOST_TEST(found[0].frame.bytes == downlink);
            BOOST_TEST(std::abs(found[0].time_s - 0.2) < 30e-6);
            BOOST_TEST(std::abs(found[0].carrier_hz - unit.carrier_hz) < 5);
            BOOST_TEST(found[0].frame_start / found[0].sample_rate > 0.19);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_band_gives_each_burst_once_beside_a_neighbour_40_db_stronger)
{
    constexpr double rate = 1.024e6;
    samples stream = noise(0.6 * rate, 1e-5 * rate, 2);
    add_burst(stream, rate, 0.31, downlink, { 1, -200e3 });
    add_burst(stream, rate, 0.30, uplink, { 100, -175e3 });
    // The image that a receiver's IQ imbalance gives the strong one.
    add_burst(stream, rate, 0.30, uplink, { 3, 175e3 });
    const auto offsets = acars::channels_in_band(rate, 131.5e6);
    BOOST_TEST(offsets.size() == 41u);

    const auto found = receive(stream, rate, offsets);
    BOOST_TEST_REQUIRE(found.size() == 2u);
    BOOST_TEST((found[0].frame.bytes == uplink && offsets[found[0].channel] == -175e3));
    BOOST_TEST((found[1].frame.bytes == downlink && offsets[found[1].channel] == -200e3));

    dsp::limit_instruction_set(dsp::instruction_set::baseline);
    const auto again = receive(stream, rate, offsets, 1001);
    dsp::limit_instruction_set(dsp::instruction_set::avx512);
    BOOST_TEST_REQUIRE(again.size() == 2u);
    BOOST_TEST((again[1].time_s == found[1].time_s && again[1].samples == found[1].samples));
}

BOOST_AUTO_TEST_CASE(acars_meter_reads_the_flaws_put_in)
{
    using meter = acars::burst_meter;
    for (double rate : { 25e3, 400e3 }) {
        samples stream = noise(0.32 * rate, 1e-7 * rate, 3);
        add_burst(stream, rate, 0.2, downlink, { 1, 700, -210, 0.9, 180 });
        const auto found = meter(rate, acars::signal_kind::iq)
                               .measure(stream.data(), stream.size(), 0.20002 * rate, downlink);
        BOOST_TEST(std::abs(found[meter::carrier_hz].value - 700) < 0.5);
        BOOST_TEST(std::abs(found[meter::clock_ppm].value + 210) < 6);
        BOOST_TEST(std::abs(found[meter::depth_pct].value - 90) < 1);
        BOOST_TEST(std::abs(found[meter::prekey_ms].value - 75) < 1);
        BOOST_TEST(std::abs(found[meter::tilt_db].value) < 0.1);
        BOOST_TEST(std::isfinite(found[meter::key_up_ms].variance));
    }
}

BOOST_AUTO_TEST_CASE(delay_multiply_chain_reads_a_frame_with_its_clock_off)
{
    samples stream = noise(0.21 * 400e3, 0.1, 4);
    add_burst(stream, 400e3, 0.1, downlink, { 1, 2000, 500 });
    acars::delay_multiplier demodulator(400e3, 10);
    std::vector<float> soft;
    demodulator.push(stream.data(), stream.size(), soft);
    demodulator.flush(soft);
    BOOST_TEST(soft.size() == stream.size() / 10);

    dsp::sample_window<float> window;
    window.append(soft.data(), soft.size());
    window.append_zeros(200);
    acars::differential_reader reader(0.1 * 40e3, 40e3 / 2400);
    reader.advance(window);
    BOOST_TEST(reader.frame().value().bytes == downlink);
}
