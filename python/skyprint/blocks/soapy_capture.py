"""The flowgraph in a radio's process: gr-soapy's source, into shared memory."""

from typing import Any

import numpy as np
import pmt
from gnuradio import gr, soapy
from numpy.typing import NDArray

from ..errors import SkyprintError
from ..radios.channel import Opened, Uplink
from ..radios.finding import device_string, find_radios, pinned, why_not_usable
from ..radios.tuning import AUTOMATIC, MODELS, Tuning, device_arguments, gain_stages

_BUFFER_ITEMS = 1 << 18
_DEFAULT_SHARE_OF_GAIN = 0.7


class _RingSink(gr.sync_block):
    """gr-soapy tags the rate on its first sample, and again after each overflow."""

    def __init__(self, uplink: Uplink, sample_rate: float) -> None:
        super().__init__("ring_sink", [np.complex64], None)
        self._uplink, self._rate = uplink, sample_rate
        self._overflows = 0
        self._device_began_s: float | None = None

    def work(self, inputs: list[NDArray[Any]], _: list[NDArray[Any]]) -> int:
        first, count = self.nitems_read(0), len(inputs[0])
        for tag in self.get_tags_in_window(0, 0, count):
            if tag.offset > first:
                count = min(count, tag.offset - first)
            elif str(tag.key) == "rx_rate":
                self._overflows += first > 0
            elif str(tag.key) == "rx_time":
                self._device_began_s = sum(pmt.to_python(tag.value)) - first / self._rate
        began_s = self._device_began_s
        device_s = None if began_s is None else began_s + first / self._rate
        self._uplink.deliver(inputs[0][:count], self._overflows, device_s)
        return count


def capture(tuning: Tuning, uplink: Uplink) -> None:
    source, arguments = _open(tuning.device)
    driver = arguments["driver"]
    source.set_sample_rate(0, tuning.sample_rate or _lowest_rate(source, driver, tuning.least_rate))
    _tune(source, tuning)
    gain = tuning.gain or _default_gain(source, driver, tuning)
    _set_gain(source, gain)
    bias_tee = _bias_tee_setting(source) if tuning.bias_tee else None
    rate = source.get_sample_rate(0)
    hardware = " ".join(filter(None, [driver, arguments.get("serial")]))
    uplink.announce(Opened(device_string(arguments), hardware, rate, gain))

    if bias_tee:
        source.write_setting(bias_tee, "true")
    flowgraph, sink = gr.top_block(), _RingSink(uplink, rate)
    source.set_min_output_buffer(_BUFFER_ITEMS)
    flowgraph.connect(source, sink)
    flowgraph.start()
    uplink.wait_for_hang_up()
    flowgraph.stop()
    flowgraph.wait()
    if bias_tee:
        source.write_setting(bias_tee, "false")
    flowgraph.disconnect_all()


def _open(device: str) -> tuple[Any, dict[str, str]]:
    arguments = device_arguments(device)
    found = find_radios(arguments)
    if not found:
        cause = why_not_usable(arguments.get("driver", ""))
        raise SkyprintError(cause or "no such radio is connected; `skyprint doctor` lists them")
    arguments |= pinned(found[0])
    try:
        return soapy.source(device_string(arguments), "fc32", 1, "", "", [""], [""]), arguments
    except RuntimeError as error:
        raise SkyprintError(why_not_usable(arguments["driver"]) or str(error)) from error


def _lowest_rate(source: Any, driver: str, least: float) -> float:
    least = max(least, MODELS[driver].least_rate) if driver in MODELS else least
    spans = [span for span in source.get_sample_rate_range(0) if span.maximum() >= least]
    if not spans:
        raise SkyprintError(f"it cannot give the {least / 1e6:g} MS/s that are needed")
    return float(min(max(span.minimum(), least) for span in spans))


def _tune(source: Any, tuning: Tuning) -> None:
    # An RTL-SDR corrects only whole parts per million.
    corrected_ppm = round(tuning.ppm) if source.has_frequency_correction(0) else 0
    if corrected_ppm:
        source.set_frequency_correction(0, corrected_ppm)
    spans = source.get_frequency_range(0)
    if spans and not any(span.minimum() <= tuning.frequency_hz <= span.maximum() for span in spans):
        raise SkyprintError(f"it cannot tune to {tuning.frequency_hz / 1e6:g} MHz")
    source.set_frequency(0, tuning.frequency_to_ask(corrected_ppm))


def _default_gain(source: Any, driver: str, tuning: Tuning) -> str:
    span = source.get_gain_range(0)
    if driver not in MODELS:
        return f"{span.minimum() + _DEFAULT_SHARE_OF_GAIN * (span.maximum() - span.minimum()):.0f}"
    gain = MODELS[driver].gains[tuning.link]
    # Some dongles have a tuner with less gain.
    return gain if "=" in gain else f"{min(float(gain), span.maximum()):g}"


def _set_gain(source: Any, gain: str) -> None:
    if source.has_gain_mode(0):
        source.set_gain_mode(0, gain == AUTOMATIC)
    elif gain == AUTOMATIC:
        raise SkyprintError("it has no automatic gain")
    if gain == AUTOMATIC:
        return
    for name, decibels in gain_stages(gain).items():
        if name and name not in source.list_gains(0):
            raise SkyprintError(f"its gains are {', '.join(source.list_gains(0))}, not {name}")
        stage = (0, name) if name else (0,)
        span = source.get_gain_range(*stage)
        # gr-soapy would only log this, and leave the gain as it was.
        if not span.minimum() - 1e-3 <= decibels <= span.maximum() + 1e-3:
            raise SkyprintError(
                f"its {name or 'overall'} gain is {span.minimum():g} to {span.maximum():g} dB, "
                f"not {decibels:g}"
            )
        source.set_gain(*stage, min(max(decibels, span.minimum()), span.maximum()))


def _bias_tee_setting(source: Any) -> str:
    for setting in source.get_setting_info():
        if "bias" in setting.key.lower():
            return str(setting.key)
    raise SkyprintError("its driver offers no bias tee")
