"""Turns batches of messages and alerts into bytes, with no thought of where they go."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Protocol

from ..errors import SkyprintError
from ..links import Link
from ..times import format_time
from . import acarsdec, mode_s, table

Record = dict[str, Any]
#: These are never shed.
URGENT_KINDS = frozenset({*table.ALERT_KINDS, "evidence"})
#: What the `station` format carries: all that a dashboard needs.
STATION_KINDS = ("health", "aircraft", "fingerprint", *sorted(URGENT_KINDS))


class Batch(Protocol):
    def column(self, key: str, /) -> list[Any]: ...
    def records(self) -> list[Record]: ...


@dataclass(frozen=True)
class OutputFormat:
    #: One item for each PDU, empty where the format has nothing to say.
    render: Callable[[Batch], list[bytes]]
    links: tuple[Link, ...] = tuple(Link)
    #: Whether it shows what `adsb_decoder` adds.
    shows_fields: bool = True
    heading: bytes = b""
    #: What a quiet connection is sent, since some readers hang up on silence.
    heartbeat: bytes = b""


_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def timed(record: Record) -> Record:
    """Replaces a PDU's `rx_time` with JSON's `time`."""
    rx_time = record.pop("rx_time", None)
    record["time"] = format_time(rx_time) if rx_time else None
    return record


def _lines(
    kinds: Collection[str | None], line_of: Callable[[Record], str]
) -> Callable[[Batch], list[bytes]]:
    def render(batch: Batch) -> list[bytes]:
        if "message" not in kinds and not any(kind in kinds for kind in batch.column("type")):
            return []
        return [
            line_of(record).encode() if record.get("type") in kinds else b""
            for record in batch.records()
        ]

    return render


def _json_line(record: Record) -> str:
    return _to_json(timed(record)) + "\n"


def _json(batch: Batch) -> list[bytes]:
    return [
        b"" if record.get("type") == "fingerprint" else _json_line(record).encode()
        for record in batch.records()
    ]


def _acarsdec_line(record: Record) -> str:
    return _to_json(acarsdec.message(record)) + "\n" if record.get("link") == Link.ACARS else ""


def _avr(batch: Batch) -> list[bytes]:
    frames = zip(batch.column("link"), batch.column("frame"), strict=True)
    return [
        f"*{frame.upper()};\n".encode() if frame and link == "adsb" else b""
        for link, frame in frames
    ]


def _beast(batch: Batch) -> list[bytes]:
    columns = map(batch.column, ("link", "frame", "offset_s", "level_dbfs"))
    return [
        mode_s.beast(frame, offset_s, level_dbfs) if frame and link == "adsb" else b""
        for link, frame, offset_s, level_dbfs in zip(*columns, strict=True)
    ]


_ADSB = (Link.ADSB,)
FORMATS = {
    "table": OutputFormat(
        _lines(
            ("message", None, *table.ALERT_KINDS), lambda record: table.row(timed(record)) + "\n"
        ),
        heading=table.HEADING.encode() + b"\n",
    ),
    "json": OutputFormat(_json),
    "alerts": OutputFormat(_lines(table.ALERT_KINDS, _json_line), shows_fields=False),
    "station": OutputFormat(_lines(STATION_KINDS, _json_line)),
    "avr": OutputFormat(_avr, _ADSB, shows_fields=False, heartbeat=b"*0000;\n"),
    "beast": OutputFormat(_beast, _ADSB, shows_fields=False, heartbeat=b"\x1a1" + bytes(9)),
    "sbs": OutputFormat(_lines(("message",), mode_s.sbs), _ADSB, heartbeat=b"\r\n"),
    "acarsdec": OutputFormat(_lines(("message",), _acarsdec_line), (Link.ACARS,)),
}


def format_named(name: str) -> OutputFormat:
    if name not in FORMATS:
        raise SkyprintError(f"{name!r} is not an output format: use {', '.join(FORMATS)}")
    return FORMATS[name]
