"""skyprint acars"""

from typing import Annotated

import typer

from ..errors import SkyprintError
from ..links import Link
from . import options

_LOWEST_RADIO_HZ = 1e6


def radio_frequency(text: str) -> float:
    hertz = options.quantity(text)
    if hertz < _LOWEST_RADIO_HZ:
        raise typer.BadParameter(f"{text} is in Hz: write a frequency like 131.55M or 131550000")
    return hertz


def acars(
    source: options.Source,
    holds: options.SampleFormat = None,
    rate: options.Rate = None,
    start_time: options.StartTime = None,
    json: options.Json = False,
    output: options.Outputs = None,
    decode_only: options.DecodeOnly = False,
    station: options.Station = "",
    center: Annotated[
        float | None,
        typer.Option(
            parser=radio_frequency,
            metavar="HZ",
            help="The IQ's centre frequency. With it, every 25 kHz channel in the band is decoded.",
        ),
    ] = None,
    channel: Annotated[
        list[float] | None,
        typer.Option(parser=radio_frequency, metavar="HZ", help="Only this channel. Repeatable."),
    ] = None,
) -> None:
    """Decode and verify VHF ACARS, from IQ or AM audio."""
    from ..blocks.monitors import acars_monitor
    from ..recordings.opening import open_recording
    from .receiving import parse_outputs, receive

    outputs = parse_outputs(Link.ACARS, source, output, json)
    recording = open_recording(source, holds, rate, start_time)
    center_hz = center or recording.frequency_hz or 0
    if channel and not center_hz and not recording.audio_channels:
        raise SkyprintError("--channel needs --center, the frequency at the middle of the IQ")
    monitor = acars_monitor(
        recording.sample_rate,
        center_hz,
        channel or (),
        recording.audio_channels,
        decode_only,
        station=station,
    )
    receive(Link.ACARS, recording, monitor, outputs)
