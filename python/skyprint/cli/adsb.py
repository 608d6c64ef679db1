"""skyprint adsb"""

from typing import Annotated

import typer

from ..errors import SkyprintError
from ..links import Link
from ..recordings.formats import Format
from .reception import Reception, with_reception


@with_reception
def adsb(
    asked: Reception,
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
    from ..radios.tuning import ADSB_HZ, is_radio
    from .plan import plan_outputs
    from .receiving import monitor_options, receive
    from .sources import open_file, open_radio

    plan = plan_outputs(Link.ADSB, asked)
    if is_radio(asked.source):
        source = open_radio(asked, ADSB_HZ)
    else:
        source = open_file(asked, pair_holds=Format.WAV_IQ)
    if source.audio_channels:
        raise SkyprintError(f"ADS-B needs IQ, and {source.name} holds audio")
    shared = monitor_options(asked, source)
    monitor = adsb_monitor(source.sample_rate, lat, lon, decode_fields=plan.shows_fields, **shared)
    receive(asked, plan, source, monitor)
