"""The C++ blocks in a flowgraph, with any settings, damaged samples and a stranger's tags."""

from functools import cache

import numpy as np
import pmt
from choices import Choices
from flowgraphs import iq, source_of, tag
from gnuradio import blocks, gr, skyprint
from gnuradio.skyprint.blocks.collector import Collector
from gnuradio.skyprint.simulation.acars_frames import acars_frame
from gnuradio.skyprint.simulation.channel import Transmission
from gnuradio.skyprint.simulation.transponder import Transponder
from gnuradio.skyprint.simulation.vhf_radio import VhfRadio

ADSB_RATE, ACARS_RATE = 2e6, 48e3
SQUITTER = bytes.fromhex("8f4d2023587f345e35837e2218b2")


@cache
def clean(link):
    if link == "adsb":
        return iq([Transmission(1e-3, SQUITTER, Transponder(), 25)], ADSB_RATE, 3e-3)
    return iq([Transmission(0.1, acars_frame("N1"), VhfRadio(), 65)], ACARS_RATE, 0.25)


def seeds(folder):
    return [bytes([kind, 0]) for kind in range(4)]


def read(data, folder):
    wanted = Choices(data)

    def usually(value):
        if wanted.below(8) < 7:
            return value
        if isinstance(value, int):
            return wanted.among([0, 1, -1, 2, 1000, 2**24, 2**31 - 1])
        return wanted.number() if wanted.below(2) else value * wanted.below(256) / 32

    kind = wanted.among(["adsb", "band", "audio", "chain"])
    samples = clean("adsb" if kind == "adsb" else "acars")
    samples = wanted.array(np.complex64, samples) if wanted.below(2) else samples
    tags = [a_tag(wanted, len(samples)) for _ in range(wanted.below(6) if len(samples) else 0)]
    samples = abs(samples) if kind == "audio" else samples
    # A vector source with tags gives all its samples at once, or hangs.
    flowgraph, source, sink = gr.top_block(), blocks.copy(samples.itemsize), Collector()
    source.set_max_noutput_items(wanted.among([1 << 20, 4096, 331]))
    flowgraph.connect(source_of(samples, tags), source)

    if kind == "adsb":
        last = skyprint.adsb_receiver(usually(ADSB_RATE), overload=wanted.among(["wait", "shed"]))
    elif kind == "chain":
        soft = [
            skyprint.am_msk_demod(usually(ACARS_RATE), usually(2)),
            skyprint.sync_correlator(usually(10.0), marked_bit=usually(8), threshold=usually(0.8)),
            skyprint.acars_deframer(usually(ACARS_RATE / 2)),
        ]
        shape = map(usually, (ACARS_RATE, ACARS_RATE / 2, 0.0, 0.085, 5, 1024))
        last = skyprint.iq_segmenter(*shape)
        flowgraph.connect(source, *soft, (last, 1))
    else:
        named = [usually(131.55e6) for _ in range(wanted.below(3))]
        audio_channels = int(kind == "audio")
        last = skyprint.acars_receiver(
            usually(ACARS_RATE), usually(131.55e6), named, audio_channels
        )
    flowgraph.connect(source, last)
    flowgraph.msg_connect(last, "out", sink, "in")
    skyprint.run(flowgraph)


def a_tag(wanted, length):
    key = wanted.among(["rx_time", "rx_freq", "rx_gap", "sync"])
    whole = pmt.from_uint64(10 ** wanted.below(20))
    plausible = {
        "rx_time": pmt.make_tuple(whole, pmt.from_double(wanted.number())),
        "rx_freq": pmt.from_double(131.55e6 + 1e3 * wanted.below(64)),
        "rx_gap": whole,
        "sync": pmt.dict_add(pmt.make_dict(), pmt.intern("fraction"), wanted.anything()),
    }[key]
    return tag(wanted.below(length + 1), key, wanted.anything() if wanted.below(2) else plausible)
