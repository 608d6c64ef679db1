// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/skyprint/api.h>
#include <gnuradio/sync_block.h>

namespace gr::skyprint {

/*!
 * \brief Complex samples from an open file or pipe. This is the engine of recording_source.
 */
class SKYPRINT_API sample_reader : virtual public gr::sync_block
{
public:
    using sptr = std::shared_ptr<sample_reader>;

    /*!
     * \param descriptor read from its present position; the block keeps a duplicate
     * \param datatype a complex SigMF data type, such as "cu8"
     * \param byte_count where to stop, or negative for the end of the file
     * \param tags put on the stream at their offsets, which must be in order
     */
    static sptr make(int descriptor,
                     const std::string& datatype,
                     int64_t byte_count,
                     const std::vector<gr::tag_t>& tags);

    //! Ends the stream early, as the end of the file would. Any thread may call it.
    virtual void finish() = 0;
};

} // namespace gr::skyprint
