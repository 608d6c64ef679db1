// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync_search.h"

namespace gr::skyprint::dsp {
namespace {
constexpr int batch = 16;
}

sync_search::sync_search(std::vector<point> pattern, float threshold, int spacing)
    : d_pattern(std::move(pattern)),
      d_threshold(threshold),
      d_spacing(std::max(spacing, 1))
{
    for (const point& each : d_pattern)
        d_pattern_energy += power_of(each.value);
    restart(0);
}

void sync_search::restart(int64_t position)
{
    // A pattern may start a little before the stream does.
    const int lead = d_pattern.back().offset / 4;
    d_real.restart(position, lead);
    d_imag.restart(position, lead);
    d_squared_scores.restart(position - lead, d_spacing);
    d_next_judged = position - lead;
}

void sync_search::score(int64_t first, int count)
{
    float* scores = d_squared_scores.extend(count);
    vectorized([&] {
        for (int i = 0; i < count; i += 8) {
            const float *real = d_real.at(first + i), *imag = d_imag.at(first + i);
            float8 along{}, across{}, energy{};
            for (const auto& [offset, value] : d_pattern) {
                const auto re = load<float8>(real + offset), im = load<float8>(imag + offset);
                along += re * value.real() + im * value.imag();
                across += im * value.real() - re * value.imag();
                energy += re * re + im * im;
            }
            store(scores + i,
                  (along * along + across * across) / (energy * d_pattern_energy + 1e-35f));
        }
    });
}

sample sync_search::correlation_at(int64_t position) const
{
    sample total;
    for (const auto& [offset, value] : d_pattern)
        total +=
            sample(*d_real.at(position + offset), *d_imag.at(position + offset)) * std::conj(value);
    return total;
}

void sync_search::push(const sample* samples, int count, std::vector<match>& found)
{
    float *real = d_real.extend(count), *imag = d_imag.extend(count);
    for (int i = 0; i < count; ++i)
        real[i] = samples[i].real(), imag[i] = samples[i].imag();
    const int64_t ready = d_real.end() - d_pattern.back().offset - d_squared_scores.end();
    if (ready >= batch)
        score(d_squared_scores.end(), ready / batch * batch);

    for (; d_next_judged + d_spacing < d_squared_scores.end(); ++d_next_judged) {
        const float* here = d_squared_scores.at(d_next_judged);
        if (*here < d_threshold * d_threshold ||
            std::max_element(here - d_spacing, here + d_spacing + 1) != here)
            continue;
        const float between = (here[1] - here[-1]) / (2 * (2 * here[0] - here[-1] - here[1]));
        const sample correlation = correlation_at(d_next_judged);
        found.push_back({ d_next_judged + double(between),
                          std::sqrt(*here),
                          correlation / std::abs(correlation) });
    }
    d_real.discard_before(d_next_judged);
    d_imag.discard_before(d_next_judged);
    d_squared_scores.discard_before(d_next_judged - d_spacing);
}

} // namespace gr::skyprint::dsp
