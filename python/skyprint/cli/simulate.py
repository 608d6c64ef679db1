"""skyprint simulate"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import SkyprintError
from ..links import Link
from ..recordings.formats import STANDARD_STREAM, Format, files_of, is_sigmf, raw_format_of
from ..simulation.kinds import Attack, Filter
from . import options
from .progress import progress_bar

if TYPE_CHECKING:
    from ..simulation.receiver import Samples
    from ..simulation.sky import Sky

_LONGEST_S = 7 * 86400


def simulate(
    link: Annotated[Link, typer.Argument(metavar="LINK", help="adsb or acars.")],
    out: Annotated[
        str,
        typer.Argument(
            metavar="OUT",
            help="A file, or -. NAME.sigmf-meta also holds the truth about each burst.",
        ),
    ],
    holds: options.SampleFormat = None,
    rate: options.Rate = None,
    duration: Annotated[
        float, typer.Option(min=0, max=_LONGEST_S, metavar="S", help="Seconds.")
    ] = 10,
    aircraft: Annotated[
        int | None, typer.Option(metavar="N", help="12 for adsb, 4 for acars.")
    ] = None,
    takeover: Annotated[
        float | None,
        typer.Option(metavar="S", help="When an impostor takes the first aircraft's identity."),
    ] = None,
    attack: Annotated[Attack, typer.Option(help="What that impostor sends with.")] = Attack.SDR,
    shadow: Annotated[bool, typer.Option("--shadow", help="Its victim goes on sending.")] = False,
    ghosts: Annotated[
        int, typer.Option(metavar="N", help="Invented adsb flights from one software radio.")
    ] = 0,
    day: Annotated[
        int, typer.Option(metavar="N", help="The seed's aircraft this many days later.")
    ] = 0,
    receiver_filter: Annotated[
        Filter, typer.Option("--filter", help="The receiver's filter.")
    ] = Filter.RAISED_COSINE,
    scanner: Annotated[
        bool, typer.Option("--scanner", help="Pass wav-audio through a scanner's filters.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same sky.")] = 1,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT if it exists.")] = False,
) -> None:
    """Write a recording of a simulated sky."""
    from ..recordings.writing import write_samples
    from ..simulation.sky import Sky
    from ..simulation.truth import write_sigmf_meta

    if takeover is None and (shadow or attack != Attack.SDR):
        raise SkyprintError("--attack and --shadow need --takeover, which says when it starts")
    scene = {"attack": attack, "shadow": shadow, "ghosts": ghosts, "day": day}
    holds = holds or _format_of(out)
    if scanner and (link, holds) != (Link.ACARS, Format.WAV_AUDIO):
        raise SkyprintError("--scanner is for acars with --format wav-audio")
    scene |= {"filter": receiver_filter, "scanner": scanner}
    sky = Sky.usual(link, duration, rate, aircraft, takeover, seed, **scene)
    is_wav = holds in (Format.WAV_IQ, Format.WAV_AUDIO)
    if is_wav and (out == STANDARD_STREAM or is_sigmf(out)):
        raise SkyprintError("WAV needs a .wav file to write to")
    if out == STANDARD_STREAM:
        if sys.stdout.isatty():
            raise SkyprintError("samples are not written to a terminal: pipe them, or name a file")
        write_samples(sys.stdout.buffer, _with_progress(sky), holds, sky.sample_rate)
        return

    paths = files_of(out)
    for path in paths:
        if path.is_file() and not force:
            raise SkyprintError(f"{path} exists: give --force to replace it")
    with paths[0].open("wb") as file:
        write_samples(file, _with_progress(sky), holds, sky.sample_rate)
    if is_sigmf(out):
        write_sigmf_meta(paths[1], sky, holds)
    print(
        f"Wrote {paths[-1]}: {duration:g} s of {holds} at {sky.sample_rate:.0f} S/s",
        file=sys.stderr,
    )


def _format_of(out: str) -> Format:
    if is_sigmf(out):
        return Format.CS16
    named = Format.WAV_IQ if out.lower().endswith(".wav") else raw_format_of(out)
    if named is None:
        raise SkyprintError(f"cannot tell the format for {out}: give --format {' | '.join(Format)}")
    return named


def _with_progress(sky: "Sky") -> Iterator["Samples"]:
    with progress_bar("Simulating", round(sky.duration_s * sky.sample_rate)) as show_progress:
        done = 0
        for block in sky.samples():
            yield block
            done += len(block)
            show_progress(done)
