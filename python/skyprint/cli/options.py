"""The options that several commands share."""

import math
import re
from typing import Annotated

import typer

from ..recordings.formats import Format

_QUANTITY = re.compile(r"(.*?)\s*([kmg]?)(?:hz|s/s|sps)?", re.IGNORECASE)
_PREFIXES = {"": "", "k": "e3", "m": "e6", "g": "e9"}


def quantity(text: str) -> float:
    """2400000, 2.4e6, 2.4M or 2.4MHz."""
    match = _QUANTITY.fullmatch(text.strip())
    try:
        value = float(match[1] + _PREFIXES[match[2].lower()]) if match else math.nan
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise typer.BadParameter(f"{text!r} is not a positive number like 2400000, 2.4e6 or 2.4M")
    return value


Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A recording, or - for standard input.")
]
SampleFormat = Annotated[
    Format | None,
    typer.Option("--format", case_sensitive=False, help="Otherwise from the extension or header."),
]
Rate = Annotated[
    float | None,
    typer.Option(parser=quantity, metavar="RATE", help="Samples a second, such as 2.4M."),
]
StartTime = Annotated[
    str | None,
    typer.Option(metavar="ISO8601", help="When the recording began. UTC unless it names a zone."),
]
Json = Annotated[bool, typer.Option("--json", help="Short for --output json:-")]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output",
        metavar="FORMAT:TO",
        help="FORMAT is table, json, alerts or avr. TO is - or a file to add to. Repeatable.",
    ),
]
DecodeOnly = Annotated[bool, typer.Option("--decode-only", help="Take no fingerprints.")]
Station = Annotated[str, typer.Option(metavar="NAME", help="Put this name on every message.")]
