"""Turns batches of messages and alerts into text."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import SkyprintError
from ..links import Link
from ..times import format_time
from . import table


class Batch(Protocol):
    def column(self, key: str, /) -> list[Any]: ...
    def records(self) -> list[dict[str, Any]]: ...


@dataclass(frozen=True)
class OutputFormat:
    render: Callable[[Batch], str]
    links: tuple[Link, ...] = tuple(Link)
    #: Whether it shows what `adsb_decoder` adds.
    shows_fields: bool = True
    heading: str = ""


_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _timed(batch: Batch) -> list[dict[str, Any]]:
    records = batch.records()
    for record in records:
        rx_time = record.pop("rx_time", None)
        record["time"] = format_time(rx_time) if rx_time else None
    return records


def _json(batch: Batch) -> str:
    return "".join([_to_json(record) + "\n" for record in _timed(batch)])


def _alerts(batch: Batch) -> str:
    if "alert" not in batch.column("type"):
        return ""
    return "".join([_to_json(each) + "\n" for each in _timed(batch) if each.get("type") == "alert"])


def _table(batch: Batch) -> str:
    return "".join([table.row(record) + "\n" for record in _timed(batch)])


def _avr(batch: Batch) -> str:
    frames = zip(batch.column("link"), batch.column("frame"), strict=True)
    return "".join([f"*{frame.upper()};\n" for link, frame in frames if frame and link == "adsb"])


FORMATS = {
    "table": OutputFormat(_table, heading=table.HEADING + "\n"),
    "json": OutputFormat(_json),
    "alerts": OutputFormat(_alerts, shows_fields=False),
    "avr": OutputFormat(_avr, links=(Link.ADSB,), shows_fields=False),
}


def format_named(name: str) -> OutputFormat:
    if name not in FORMATS:
        raise SkyprintError(f"{name!r} is not an output format: use {', '.join(FORMATS)}")
    return FORMATS[name]
