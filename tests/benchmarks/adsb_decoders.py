"""skyprint, and the Mode S decoders that are on PATH."""

import re
import shutil
import sys

from measuring import SKYPRINT, Decoder

# modes_rx never exits at the end of a file, so its receive path is run directly.
AIR_MODES = """
import sys, air_modes
from gnuradio import blocks, gr
top, queue = gr.top_block(), gr.msg_queue()
top.connect(
    blocks.file_source(1, sys.argv[1]), blocks.uchar_to_float(), blocks.add_const_ff(-127.5),
    blocks.multiply_const_ff(1 / 127.5), blocks.stream_to_vector(4, 2), blocks.copy(8),
    path := air_modes.rx_path(float(sys.argv[2]), 7.0, queue, True),
)
top.run()
while not queue.empty_p():
    print("*" + queue.delete_head().to_string().decode().split()[0] + ";")
"""


def avr_frames(output):
    """Frames from lines like *HEX; where @ or < is followed by a time stamp and a level."""
    lines = re.findall(r"^(?:\*|@\w{12}|<\w{14})(\w{14}|\w{28});", output, re.MULTILINE)
    return [frame.lower() for frame in lines]


def skyprint(*options):
    return lambda path, rate: [*SKYPRINT, "adsb", path, "--format", "cu8", "--rate", rate, *options]


def at_2_4_msps(*words):
    return lambda path, rate: (
        [path if word == "FILE" else word for word in words] if rate == 2.4e6 else None
    )


OURS = Decoder("skyprint", skyprint("--decode-only", "--output", "avr:-"), avr_frames)
_PEERS = {
    "dump1090-mutability": at_2_4_msps("dump1090-mutability", "--ifile", "FILE", "--fix", "--raw"),
    "readsb": at_2_4_msps("readsb", "--device-type", "ifile", "--ifile", "FILE", "--raw"),
    "stream1090": at_2_4_msps("stream1090", "-s", "2.4", "-u", "12", "-q"),
}
PEERS = [
    Decoder(name, command, avr_frames) for name, command in _PEERS.items() if shutil.which(name)
]
if shutil.which("modes_rx"):
    PEERS.append(
        Decoder(
            "gr-air-modes",
            lambda path, rate: (
                [sys.executable, "-c", AIR_MODES, path, rate] if rate in (2e6, 4e6) else None
            ),
            avr_frames,
        )
    )


def decoders_for(rate):
    return [decoder for decoder in (OURS, *PEERS) if decoder.reads(rate)]
