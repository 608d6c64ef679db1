// SPDX-License-Identifier: GPL-3.0-or-later
#include "burst_search.h"

namespace gr::skyprint::adsb {
namespace {

// The same frame again within this is an echo, or what subtraction left.
constexpr double echo_us = 20;
// Bounds the work that a jammer can cause. The busiest sky needs a tenth of it.
constexpr double most_attempts_per_us = 0.1;
// Candidates weaker than these shares of a burst are taken for its own data where it stays in
// the samples, and for what subtraction left where it does not. Trying them all would take
// half as long again, for two more collided frames in a hundred.
constexpr float mimic_strength = 0.5f, leftover_strength = 0.01f;
constexpr int most_passes = 3;
constexpr float hopeless_signal_to_rest = 2.0f;
constexpr float sure_of_length = 3.0f;
constexpr float envelope_snr = 8.0f, clean_preamble = 1.3f;

} // namespace

burst_search::burst_search(double sample_rate)
    : d_samples_per_us(sample_rate / 1e6),
      d_detector(sample_rate),
      d_demodulator(sample_rate),
      d_fit(sample_rate),
      d_reach(dsp::padded((data_start_us + long_bits) * d_samples_per_us +
                          std::max(d_fit.margin(), demodulator::margin) + dsp::lanes))
{
}

void burst_search::run(const stretch& where, std::vector<decoded_burst>& found)
{
    d_where = where;
    d_attempts_left = (where.end - where.fresh) / d_samples_per_us * most_attempts_per_us;
    d_candidates.clear();
    d_detector.scan(where.power, where.fresh, where.end, where.noise_power, d_candidates);
    try_candidates(found);
    d_detector.scan_for_ends(where.power, where.fresh, where.end, where.noise_power, d_candidates);
    try_candidates(found);
}

void burst_search::try_candidates(std::vector<decoded_burst>& found)
{
    while (!d_candidates.empty() && d_attempts_left > 0) {
        const auto strongest =
            std::max_element(d_candidates.begin(),
                             d_candidates.end(),
                             [](const auto& a, const auto& b) { return a.strength < b.strength; });
        const candidate at = *strongest;
        *strongest = d_candidates.back();
        d_candidates.pop_back();
        if (!d_detector.data_follows(d_where.power, at, d_where.noise_power))
            continue;
        const auto frame = decode(at);
        if (!frame) {
            drop_candidates_under(at.start, long_bits, mimic_strength * at.strength);
            continue;
        }
        take_out(frame->bits);
        const bool is_echo = std::any_of(found.begin(), found.end(), [&](const auto& known) {
            return known.frame.bits == frame->bits &&
                   std::abs(known.start - at.start) < echo_us * d_samples_per_us;
        });
        if (!is_echo)
            found.push_back({ *frame,
                              d_fit.start(),
                              d_fit.carrier_cycles(),
                              d_fit.pulse_power(),
                              d_where.noise_power,
                              is_disturbed(frame->bits) });
    }
}

std::optional<checked_frame> burst_search::decode(const candidate& at)
{
    --d_attempts_left;
    d_demodulator.acquire(d_where.samples, at.start);
    const bool found_by_end = at.bit_count != 0;
    int bit_count = found_by_end                 ? at.bit_count
                    : d_demodulator.seems_long() ? long_bits
                                                 : short_bits;
    for (int pass = 0; pass < most_passes; ++pass) {
        if (pass > 0)
            d_demodulator.refine();
        const float* soft = d_demodulator.detect(bit_count);
        if (found_by_end)
            d_demodulator.erase_missing_start();
        if (auto frame = d_checker.check(soft, bit_count, d_where.time_s))
            return frame;
        if (d_demodulator.signal_to_rest() < hopeless_signal_to_rest)
            break;
        const float belief_in_length = bit_count == long_bits ? soft[0] : -soft[0];
        if (!found_by_end && belief_in_length < sure_of_length) {
            const int other = long_bits + short_bits - bit_count;
            soft = d_demodulator.detect(other);
            if (auto frame = d_checker.check(soft, other, d_where.time_s))
                return frame;
            bit_count = soft[0] > 0 ? long_bits : short_bits;
        }
    }
    return found_by_end ? std::nullopt : decode_by_envelope(at);
}

//! For a burst with a good preamble whose phase may have misled the coherent passes.
std::optional<checked_frame> burst_search::decode_by_envelope(const candidate& at)
{
    if (at.pulse_power < envelope_snr * d_where.noise_power ||
        at.strength < clean_preamble * at.pulse_power)
        return std::nullopt;
    d_demodulator.acquire(d_where.samples, at.start, false);
    const float* soft = d_demodulator.detect(long_bits);
    const int bit_count = soft[0] > 0 ? long_bits : short_bits;
    if (bit_count == short_bits)
        soft = d_demodulator.detect(bit_count);
    return d_checker.check(soft, bit_count, d_where.time_s);
}

void burst_search::take_out(const frame& bits)
{
    d_fit.fit(d_where.samples, d_demodulator.start(), d_demodulator.carrier_cycles(), bits);
    d_fit.subtract_from(d_where.samples);
    const int first = d_fit.first(), length = d_fit.length();
    d_detector.measure_power(d_where.samples + first, d_where.power + 2 * first, length);
    rescan(first - long_bits * d_samples_per_us, first + length);
    drop_candidates_under(
        first - 1, bits.bit_count - short_bits / 2, leftover_strength * d_fit.pulse_power());
}

void burst_search::drop_candidates_under(double start, double duration_us, float strength)
{
    const auto is_under = [&](const candidate& c) {
        return c.start > start + d_samples_per_us &&
               c.start < start + duration_us * d_samples_per_us && c.strength < strength;
    };
    d_candidates.erase(std::remove_if(d_candidates.begin(), d_candidates.end(), is_under),
                       d_candidates.end());
}

void burst_search::rescan(int from, int to)
{
    from = std::max(from, d_where.earliest);
    to = std::min(to, d_where.end);
    const auto outdated = [&](const candidate& c) {
        return c.start >= from - 1 && c.start < to - 1;
    };
    d_candidates.erase(std::remove_if(d_candidates.begin(), d_candidates.end(), outdated),
                       d_candidates.end());
    d_detector.scan(d_where.power, from, to, d_where.noise_power, d_candidates);
}

bool burst_search::is_disturbed(const frame& bits) const
{
    // What subtraction leaves of a lone burst is noise, and a small even share of the burst.
    constexpr int block = 2 * dsp::lanes;
    const float limit = 4 * d_where.noise_power + 0.04f * d_fit.pulse_power();
    const float* power =
        d_where.power + int(2 * (d_fit.start() + data_start_us * d_samples_per_us));
    const int points = 2 * bits.bit_count * d_samples_per_us;
    return dsp::vectorized([&] {
        for (int first = 0; first + block <= points; first += block)
            if (dsp::sum(power + first, block) > limit * block)
                return true;
        return false;
    });
}

} // namespace gr::skyprint::adsb
