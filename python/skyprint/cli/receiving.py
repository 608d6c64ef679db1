"""Plays a recording through a monitor into the outputs: what `adsb` and `acars` share."""

import sys
from dataclasses import dataclass
from pathlib import Path

from gnuradio import gr

from .. import _native
from ..blocks.output_sink import output_sink
from ..blocks.recording_source import recording_source
from ..blocks.supervision import run
from ..errors import SkyprintError
from ..links import Link
from ..outputs.formats import format_named
from ..recordings.formats import STANDARD_STREAM, files_of
from ..recordings.recording import Recording
from .progress import progress_bar

_PATIENCE_S = {Link.ADSB: 30, Link.ACARS: 600}
_WHAT_TO_CHECK = {
    Link.ADSB: "check --rate and --format, that the tuning is 1090 MHz, and the antenna and gain",
    Link.ACARS: "check --rate, --format and --center, that the channel is in use, and the antenna",
}


@dataclass(frozen=True)
class Output:
    format: str
    destination: str


def parse_outputs(link: Link, source: str, specs: list[str] | None, json: bool) -> list[Output]:
    outputs = []
    for spec in dict.fromkeys([*(specs or []), *(["json:-"] if json else [])]) or ["table:-"]:
        name, _, destination = spec.partition(":")
        if link not in format_named(name).links:
            raise SkyprintError(f"the {name} format cannot carry {link} messages")
        if not destination:
            raise SkyprintError(f"--output needs FORMAT:TO, such as {name}:- or {name}:FILE")
        if _is_part_of(Path(destination), source):
            raise SkyprintError(f"{destination} is the recording itself, and is not written to")
        outputs.append(Output(name, destination))
    return outputs


def _is_part_of(destination: Path, source: str) -> bool:
    parts = [Path("/dev/stdin")] if source == STANDARD_STREAM else [Path(source), *files_of(source)]
    return destination.is_file() and any(p.exists() and p.samefile(destination) for p in parts)


def receive(
    link: Link, recording: Recording, monitor: gr.hier_block2, outputs: list[Output]
) -> None:
    _native.take_over_log()
    flowgraph = gr.top_block()
    source = recording_source(recording)
    sinks = [output_sink(output.format, output.destination) for output in outputs]
    for port in range(recording.audio_channels or 1):
        flowgraph.connect((source, port), (monitor, port))
    for sink in sinks:
        flowgraph.msg_connect(monitor, "messages", sink, "in")
        flowgraph.msg_connect(monitor, "alerts", sink, "in")

    has_advised = False

    def advise_if_silent() -> None:
        nonlocal has_advised
        if not has_advised and not sinks[0].count:
            has_advised = True
            print(f"skyprint: nothing decoded: {_WHAT_TO_CHECK[link]}", file=sys.stderr)

    with progress_bar("Decoding", recording.sample_count) as show_progress:

        def on_tick() -> None:
            played = source.samples_played()
            show_progress(played)
            if played > _PATIENCE_S[link] * source.sample_rate:
                advise_if_silent()

        run(flowgraph, on_tick)
    advise_if_silent()
