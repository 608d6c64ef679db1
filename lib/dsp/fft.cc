// SPDX-License-Identifier: GPL-3.0-or-later
#include "fft.h"

#include <fftw3.h>

namespace gr::skyprint::dsp {
namespace {

fftwf_complex* for_fftw(const sample* samples)
{
    return reinterpret_cast<fftwf_complex*>(const_cast<sample*>(samples));
}

fftwf_plan make_plan(int size, int sign)
{
    // Other blocks of the flowgraph may be planning too.
    [[maybe_unused]] static const bool locked = (fftwf_make_planner_thread_safe(), true);
    const aligned_samples in(size), out(size);
    return fftwf_plan_dft_1d(size, for_fftw(in.data()), for_fftw(out.data()), sign, FFTW_ESTIMATE);
}

} // namespace

aligned_samples::aligned_samples(size_t count)
    : d_samples(reinterpret_cast<sample*>(fftwf_alloc_complex(count)), fftwf_free)
{
    if (!d_samples)
        throw std::bad_alloc();
    std::fill_n(data(), count, 0);
}

fft::fft(int size, direction way)
    : d_plan(make_plan(size, way == forward ? FFTW_FORWARD : FFTW_BACKWARD), fftwf_destroy_plan)
{
}

void fft::run(const sample* in, sample* out) const
{
    fftwf_execute_dft(d_plan.get(), for_fftw(in), for_fftw(out));
}

int fft::good_size(double at_least)
{
    for (int unit = 16;; unit *= 2)
        for (int multiple : { 4, 5, 6, 7 })
            if (unit * multiple >= at_least)
                return unit * multiple;
}

} // namespace gr::skyprint::dsp
