// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "arithmetic.h"

#include <memory>

struct fftwf_plan_s;

namespace gr::skyprint::dsp {

//! Zeroed samples, aligned as FFTW wants them.
class aligned_samples
{
public:
    explicit aligned_samples(size_t count);
    sample* data() const { return d_samples.get(); }

private:
    std::unique_ptr<sample, void (*)(void*)> d_samples;
};

/*!
 * An unscaled, out-of-place transform between aligned arrays.
 *
 * gr::fft is not used because it plans by timing trial runs. That makes the last bits of a
 * result differ from run to run, and it writes to the home folder.
 */
class fft
{
public:
    enum direction { forward, inverse };

    fft(int size, direction way);
    void run(const sample* in, sample* out) const;

    //! The least size from `at_least` on that is a multiple of 16 and transforms quickly.
    static int good_size(double at_least);

private:
    std::unique_ptr<fftwf_plan_s, void (*)(fftwf_plan_s*)> d_plan;
};

} // namespace gr::skyprint::dsp
