"""What the tests share: signals, flowgraphs, and the command line."""

import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pmt
from gnuradio import blocks, gr, skyprint
from gnuradio.skyprint.simulation.channel import Receiver, render

COMMAND = [sys.executable, "-m", "gnuradio.skyprint"]


def iq(sent, rate, duration_s, noise_dbfs=-38.0, seed=1):
    return np.concatenate(list(render(sent, Receiver(rate, noise_dbfs), duration_s, seed)))


def source_of(samples, tags=()):
    kind = blocks.vector_source_c if np.iscomplexobj(samples) else blocks.vector_source_f
    return kind(samples, False, 1, list(tags))


def tag(offset, key, value):
    made = gr.tag_t()
    made.offset, made.key, made.value = offset, pmt.intern(key), value
    return made


def entries_of(dictionary):
    """Read with GNU Radio's own conversions, as a user's block would."""
    entries = pmt.to_python(dictionary)
    for key, value in entries.items():
        if isinstance(value, np.ndarray) and value.dtype == np.uint8:
            entries[key] = value.tobytes().decode()
    return entries


def stored(store):
    """The PDUs in a Message Debug, each with its vector under "samples"."""
    pdus = (store.get_message(index) for index in range(store.num_messages()))
    return [entries_of(pmt.car(pdu)) | {"samples": pmt.to_python(pmt.cdr(pdu))} for pdu in pdus]


def run_chain(source, first, *stages, port="out", buffer_items=None):
    """Streams into `first`, passes its PDUs through the stages, and returns what comes out."""
    flowgraph, store = gr.top_block(), blocks.message_debug()
    source = source_of(source) if isinstance(source, np.ndarray) else source
    if buffer_items:
        source.set_max_noutput_items(buffer_items)
    flowgraph.connect(source, first)
    for earlier, later in pairwise([first, *stages]):
        flowgraph.msg_connect(earlier, "out", later, "in")
    flowgraph.msg_connect([first, *stages][-1], port, store, "store")
    skyprint.run(flowgraph)
    return stored(store)


def pdu(**entries):
    """Text goes in as bytes, as the receivers send it, except in the keys that hold symbols."""
    dictionary = pmt.make_dict()
    for key, value in entries.items():
        if isinstance(value, str) and key not in ("type", "link", "sender", "model_id"):
            value = np.frombuffer(value.encode(), np.uint8)
        dictionary = pmt.dict_add(dictionary, pmt.intern(key), pmt.to_pmt(value))
    return pmt.cons(dictionary, pmt.make_c32vector(0, 0))


class Sender(gr.sync_block):
    """A block as a user would write it, which publishes its PDUs on its one input sample."""

    def __init__(self, pdus):
        super().__init__("sender", [np.float32], None)
        self.message_port_register_out(pmt.intern("out"))
        self.pdus = pdus

    def work(self, inputs, outputs):
        for each in self.pdus:
            self.message_port_pub(pmt.intern("out"), each)
        return len(inputs[0])


def run_pdus(block, pdus, port="out"):
    """Hands the PDUs to a message block, then ends it."""
    flowgraph, store = gr.top_block(), blocks.message_debug()
    sender = Sender(pdus)
    flowgraph.connect(source_of(np.zeros(1)), sender)
    flowgraph.msg_connect(sender, "out", block, "in")
    if port:
        flowgraph.msg_connect(block, port, store, "store")
    skyprint.run(flowgraph)
    return stored(store)


def cli(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options
    )


def cli_json(*arguments, **options):
    result = cli(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def python(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )
