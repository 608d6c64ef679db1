// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/io_signature.h>
#include <gnuradio/skyprint/sample_reader.h>

#include "dsp/sample_format.h"

#include <atomic>
#include <fcntl.h>
#include <poll.h>
#include <system_error>
#include <unistd.h>

namespace gr::skyprint {

class sample_reader_impl : public sample_reader
{
public:
    sample_reader_impl(int descriptor,
                       const std::string& datatype,
                       int64_t byte_count,
                       const std::vector<gr::tag_t>& tags)
        : gr::sync_block("recording_source",
                         io_signature::make(0, 0, 0),
                         io_signature::make(1, 1, sizeof(gr_complex))),
          d_format(datatype),
          d_bytes_left(byte_count < 0 ? INT64_MAX : byte_count),
          d_tags(tags),
          d_bytes(most_samples * d_format.bytes_per_sample()),
          d_descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0))
    {
        if (d_descriptor < 0)
            throw std::system_error(errno, std::generic_category(), "cannot read the recording");
        // Waking the next block costs more than converting the default buffer's worth.
        set_min_output_buffer(0, 2 * most_samples);
    }

    ~sample_reader_impl() override { close(d_descriptor); }

    void finish() override { d_finishing = true; }

    int work(int room, gr_vector_const_void_star&, gr_vector_void_star& outputs) override
    {
        const size_t size = d_format.bytes_per_sample();
        while (d_filled < size)
            if (!read_up_to(std::min(room, most_samples) * size))
                return WORK_DONE;

        const int count = d_filled / size;
        d_format.convert(d_bytes.data(), static_cast<gr_complex*>(outputs[0]), count);
        // A pipe may deliver part of a sample.
        d_filled -= count * size;
        std::copy_n(d_bytes.begin() + count * size, d_filled, d_bytes.begin());
        for (; d_next_tag < d_tags.size() && d_tags[d_next_tag].offset < nitems_written(0) + count;
             ++d_next_tag)
            add_item_tag(0, d_tags[d_next_tag]);
        return count;
    }

private:
    static constexpr int most_samples = 1 << 17;
    static constexpr int poll_ms = 100;

    //! Returns false at the end of the input.
    bool read_up_to(size_t filled)
    {
        // A quiet pipe must not keep the flowgraph from stopping.
        pollfd input{ d_descriptor, POLLIN, 0 };
        while (!d_finishing && poll(&input, 1, poll_ms) <= 0)
            boost::this_thread::interruption_point();
        if (d_finishing)
            return false;
        const ssize_t got = read(
            d_descriptor, &d_bytes[d_filled], std::min<int64_t>(filled - d_filled, d_bytes_left));
        if (got < 0 && (errno == EINTR || errno == EAGAIN))
            return true;
        if (got < 0)
            throw std::system_error(errno, std::generic_category(), "cannot read the recording");
        d_filled += got;
        d_bytes_left -= got;
        return got > 0;
    }

    dsp::sample_format d_format;
    int64_t d_bytes_left;
    std::vector<gr::tag_t> d_tags;
    size_t d_next_tag = 0;
    std::vector<uint8_t> d_bytes;
    size_t d_filled = 0;
    int d_descriptor;
    std::atomic<bool> d_finishing = false;
};

sample_reader::sptr sample_reader::make(int descriptor,
                                        const std::string& datatype,
                                        int64_t byte_count,
                                        const std::vector<gr::tag_t>& tags)
{
    return gnuradio::make_block_sptr<sample_reader_impl>(descriptor, datatype, byte_count, tags);
}

} // namespace gr::skyprint
