"""skyprint adsb"""

from typing import Annotated

import typer

from ..errors import SkyprintError
from ..links import Link
from ..recordings.formats import Format
from . import options


def adsb(
    source: options.Source,
    holds: options.SampleFormat = None,
    rate: options.Rate = None,
    start_time: options.StartTime = None,
    json: options.Json = False,
    output: options.Outputs = None,
    decode_only: options.DecodeOnly = False,
    station: options.Station = "",
    lat: Annotated[
        float | None, typer.Option(min=-90, max=90, metavar="DEG", help="The station's latitude.")
    ] = None,
    lon: Annotated[
        float | None,
        typer.Option(min=-180, max=180, metavar="DEG", help="The station's longitude."),
    ] = None,
) -> None:
    """Decode and verify ADS-B and Mode S, from IQ on 1090 MHz."""
    from ..blocks.monitors import adsb_monitor
    from ..outputs.formats import FORMATS
    from ..recordings.opening import open_recording
    from .receiving import parse_outputs, receive

    if holds == Format.WAV_AUDIO:
        raise SkyprintError("ADS-B needs IQ, not audio")
    outputs = parse_outputs(Link.ADSB, source, output, json)
    recording = open_recording(source, holds, rate, start_time, wav_holds=Format.WAV_IQ)
    shows_fields = any(FORMATS[each.format].shows_fields for each in outputs)
    monitor = adsb_monitor(
        recording.sample_rate, lat, lon, decode_only, shows_fields, station=station
    )
    receive(Link.ADSB, recording, monitor, outputs)
