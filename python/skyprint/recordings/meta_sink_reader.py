"""Reads what GNU Radio's File Meta Sink writes: stretches of samples, each behind a header.

A header is two serialised PMT dictionaries. GNU Radio's own source for them gives no rate until it
runs, and `pmt.deserialize` trusts the lengths in a damaged one, so the few keys are looked up here.
"""

import os
import struct
from typing import Any

from ..errors import SkyprintError
from ..times import RxTime, later_by
from .recording import (
    MOST_CAPTURES,
    Capture,
    RawSamples,
    Recording,
    bytes_per_value,
    radio_frequency,
)
from .stream import Stream

_ENTRY = b"\x09\x07\x02\x00"
_FIXED_BYTES, _MOST_HEADER_BYTES = 149, 4096
_VALUE_TYPES = {0: "i8", 1: "i16_le", 2: "i32_le", 5: "f32_le", 6: "f64_le"}
# Unless a source tags the time, the sink counts it from zero.
_EARLIEST_REAL_S = 365 * 86400


def open_meta_sink(stream: Stream) -> Recording | None:
    """None for any other file."""
    if not stream.size or not (first := _header_at(stream, 0)):
        return None
    (kind,), (item_bytes,) = _value(first, "type", "i"), _value(first, "size", "i")
    if kind not in _VALUE_TYPES:
        raise SkyprintError("its File Meta Sink header names a type that cannot be read")
    is_iq = _ENTRY + b"\4cplx\0" in first
    channels = 2 if is_iq else 1
    sample_bytes = channels * bytes_per_value(_VALUE_TYPES[kind])
    if item_bytes not in (sample_bytes, sample_bytes // channels):
        raise SkyprintError("it holds vectors, not a stream of samples")

    captures: list[Capture] = []
    headers: dict[int, int] = {}
    at = count = 0
    for _ in range(MOST_CAPTURES):
        if not (header := _header_at(stream, at)):
            break
        (header_bytes,), (byte_count,) = _value(header, "strt", "Q"), _value(header, "bytes", "Q")
        headers[count] = headers.get(count, 0) + header_bytes
        at += header_bytes
        # A sink that was never closed has not filled in its last length.
        if not _header_at(stream, at + byte_count):
            byte_count = stream.size - at
        hertz = radio_frequency(_value(header, "rx_freq", "d")[0])
        captures.append(Capture(count, _time(header), hertz))
        at, count = at + byte_count, count + byte_count // sample_bytes
    if at < stream.size:
        raise SkyprintError(f"it has more than {MOST_CAPTURES:,} segments")
    samples = RawSamples(stream.file, _VALUE_TYPES[kind], count * sample_bytes, headers)
    return Recording(samples, channels, _value(first, "rx_rate", "d")[0], count, captures, is_iq)


def _header_at(stream: Stream, at: int) -> bytes:
    """Empty if no whole one is there."""
    room = (stream.size or 0) - at
    if room < _FIXED_BYTES:
        return b""
    header = os.pread(stream.file.fileno(), _MOST_HEADER_BYTES, stream.file.tell() + at)
    (length,) = _value(header[:_FIXED_BYTES], "strt", "Q")
    return header[:length] if header.startswith(_ENTRY) and _FIXED_BYTES <= length <= room else b""


def _value(header: bytes, key: str, layout: str) -> tuple[Any, ...]:
    """Zeros if it is absent. A byte that gives the type comes first."""
    _, _, rest = header.partition(_ENTRY + bytes([len(key)]) + key.encode())
    shape = struct.Struct(f">x{layout}")
    return shape.unpack_from(rest.ljust(shape.size, b"\0"))


def _time(header: bytes) -> RxTime | None:
    seconds, fraction = _value(header, "rx_time", "5xQxd")
    is_real = seconds > _EARLIEST_REAL_S and 0 <= fraction <= 1
    return later_by((seconds, 0.0), fraction) if is_real else None
