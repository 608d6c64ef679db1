"""Decides where a run's results go, before anything is opened."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import SkyprintError
from ..links import Link
from ..outputs.formats import FORMATS, format_named
from ..radios.tuning import is_radio
from ..recordings.formats import STANDARD_STREAM, files_of
from .reception import Reception

_DASHBOARD_PORTS = {Link.ADSB: "8090", Link.ACARS: "8091"}


@dataclass(frozen=True)
class Output:
    format: str
    destination: str


@dataclass(frozen=True)
class Plan:
    link: Link
    outputs: list[Output]
    #: Empty for no dashboard.
    dashboard_at: str
    has_live_table: bool

    @property
    def has_board(self) -> bool:
        return bool(self.dashboard_at) or self.has_live_table

    @property
    def shows_fields(self) -> bool:
        return self.has_board or any(FORMATS[each.format].shows_fields for each in self.outputs)


def plan_outputs(link: Link, asked: Reception) -> Plan:
    specs = dict.fromkeys([*(asked.output or []), *(["json:-"] if asked.json else [])])
    outputs = [_output(link, spec, asked.source) for spec in specs]
    dashboard_at = asked.dashboard_at or (_DASHBOARD_PORTS[link] if asked.dashboard else "")
    has_live_table = (
        (asked.realtime or is_radio(asked.source))
        and sys.stdout.isatty()
        and all(output.destination != STANDARD_STREAM for output in outputs)
    )
    if not (outputs or dashboard_at or has_live_table):
        outputs = [Output("table", STANDARD_STREAM)]
    return Plan(link, outputs, dashboard_at, has_live_table)


def _output(link: Link, spec: str, source: str) -> Output:
    name, _, destination = spec.partition(":")
    if destination.startswith("//") and name not in FORMATS:
        raise SkyprintError(f"--output needs a format first, as in json:{name}://...")
    if link not in format_named(name).links:
        raise SkyprintError(f"the {name} format cannot carry {link} messages")
    if not destination:
        raise SkyprintError(f"--output needs FORMAT:TO, such as {name}:- or {name}:FILE")
    if "://" not in destination and _is_part_of(Path(destination), source):
        raise SkyprintError(f"{destination} is the recording itself, and is not written to")
    return Output(name, destination)


def _is_part_of(destination: Path, source: str) -> bool:
    parts = [Path("/dev/stdin")] if source == STANDARD_STREAM else [Path(source), *files_of(source)]
    return destination.is_file() and any(p.exists() and p.samefile(destination) for p in parts)
