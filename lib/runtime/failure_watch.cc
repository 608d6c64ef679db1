// SPDX-License-Identifier: GPL-3.0-or-later
#include "failure_watch.h"

#include <gnuradio/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/dist_sink.h>

#include <atomic>
#include <mutex>
#include <unistd.h>
#include <utility>

namespace gr::skyprint::failure_watch {
namespace {

//! From "ERROR thread[thread-per-block[2]: <block NAME(7)>]: CAUSE\n\nAt: ...".
std::string one_line(std::string report)
{
    report = report.substr(0, report.find('\n'));
    const size_t opening = report.find("<block "), closing = report.find(")>]: ");
    if (opening == std::string::npos || closing == std::string::npos)
        return report;
    const size_t name = opening + 7;
    return report.substr(name, report.rfind('(', closing) - name) +
           " failed: " + report.substr(closing + 5);
}

class watching_sink : public spdlog::sinks::base_sink<std::mutex>
{
public:
    std::optional<std::string> first_failure(bool forget)
    {
        const std::lock_guard lock(mutex_);
        return forget ? std::exchange(d_failure, std::nullopt) : d_failure;
    }

    std::atomic<int> descriptor = -1;
    std::atomic<bool> prints_the_rest = false;

private:
    void sink_it_(const spdlog::details::log_msg& entry) override
    {
        const std::string name(entry.logger_name.begin(), entry.logger_name.end());
        const std::string text(entry.payload.begin(), entry.payload.end());
        if (name == "thread_body_wrapper" && entry.level >= spdlog::level::err) {
            d_failure = d_failure.value_or(one_line(text));
            [[maybe_unused]] const auto written = write(descriptor, "!", 1);
        } else if (prints_the_rest && entry.level >= spdlog::level::warn) {
            std::fprintf(stderr, "%s: %s\n", name.c_str(), text.c_str());
        }
    }
    void flush_() override {}

    std::optional<std::string> d_failure;
};

const auto watcher = std::make_shared<watching_sink>();

} // namespace

void start(int descriptor)
{
    watcher->descriptor = descriptor;
    gr::logging& log = gr::logging::singleton();
    log.add_default_sink(watcher);
    log.set_default_level(std::min(log.default_level(), spdlog::level::err));
}

std::optional<std::string> peek()
{
    return watcher->first_failure(false);
}

std::optional<std::string> take()
{
    return watcher->first_failure(true);
}

void take_over_log()
{
    watcher->prints_the_rest = true;
    const auto backend = gr::logging::singleton().default_backend();
    std::static_pointer_cast<spdlog::sinks::dist_sink_mt>(backend)->set_sinks({ watcher });
}

} // namespace gr::skyprint::failure_watch
