"""A folder of labelled bursts in SigMF, written as they come. docs/training.md has the format."""

import fcntl
import json
import logging
import math
import os
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SkyprintError
from ..times import format_time
from ..verify.bursts import Use, use_of

_VERSION = 1
_PREFIX = "skyprint:"
_DATA, _META = ".sigmf-data", ".sigmf-meta"
_OURS = "bursts-*Z-*-*"
_END = b"\n]}\n"
_FILES_IN_A_FULL_FOLDER = 32
_LARGEST_FILE = 64_000_000
_MOST_VISITS = 100_000
# fmt: off
_KEPT = (
    "identity", "visit", "sender", "offset_s", "frame", "frame_start", "df", "channel", "station",
    "frequency_hz", "carrier_offset_hz", "snr_db", "level_dbfs", "corrected_bits", "clipped",
    "overlapped", "status", "score", "suspect",
)
# fmt: on
_UNFIT = {Use.NONE: "no identity", Use.SCORE: "address unchecked"}

Burst = tuple[Mapping[str, Any], NDArray[Any]]


def exclusion(fields: Mapping[str, Any]) -> str | None:
    """Why a burst must not be trained on under its identity, if it must not."""
    if fields.get("sender") == "ground":
        return "relay or uplink"
    if fields.get("suspect") or fields.get("status") == "rogue":
        return "suspect"
    use = use_of(fields)
    return None if use == Use.EVIDENCE else _UNFIT.get(use, "distorted")


def _annotation(fields: Mapping[str, Any], first: int, count: int) -> bytes:
    entries = {"core:sample_start": first, "core:sample_count": count}
    ours = {key: fields[key] for key in _KEPT if fields.get(key) is not None}
    if fields.get("rx_time"):
        ours["time"] = format_time(fields["rx_time"])
    if (coefficients := fields.get("coefficients")) is not None:
        ours["coefficients"] = [x if math.isfinite(x) else None for x in coefficients.tolist()]
    if reason := exclusion(fields):
        ours["excluded"] = reason
    else:
        entries["core:label"] = fields["identity"]
    entries |= {_PREFIX + key: value for key, value in ours.items()}
    return json.dumps(entries, separators=(",", ":")).encode()


def _last_written(path: Path) -> tuple[int, str]:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns, path.name
    return 0, ""


class _Recording:
    """One pair of files. After each write the metadata is whole JSON, one annotation a line."""

    def __init__(self, stem: Path, link: str, sample_rate: float, audio: bool, run: str) -> None:
        description = {
            "core:datatype": "rf32_le" if audio else "cf32_le",
            "core:sample_rate": sample_rate,
            "core:version": "1.2.0",
            "core:recorder": "gr-skyprint",
            "core:description": "Bursts cut from a stream, one after another",
            "core:extensions": [{"name": "skyprint", "version": "1.0.0", "optional": True}],
            f"{_PREFIX}format_version": _VERSION,
            f"{_PREFIX}link": link,
            f"{_PREFIX}run": run,
        }
        head = {"global": description, "captures": [{"core:sample_start": 0}], "annotations": []}
        self.stem, self.count, self.size = stem, 0, 0
        self._data = stem.with_suffix(_DATA).open("xb")
        # Tells another recorder in this folder not to delete it.
        fcntl.flock(self._data, fcntl.LOCK_EX)
        self._meta = stem.with_suffix(_META).open("xb")
        self._lines = [json.dumps(head).removesuffix("]}").encode()]
        self.size = len(self._lines[0]) + len(_END)
        self.flush()

    def add(self, annotation: bytes, samples: NDArray[Any]) -> None:
        self._data.write(samples.data)
        self._lines.append((b",\n" if self.count else b"\n") + annotation)
        self.count += len(samples)
        self.size += samples.nbytes + len(self._lines[-1])

    def flush(self) -> None:
        # Samples first, so that no annotation names what is not there.
        self._data.flush()
        self._meta.write(b"".join(self._lines) + _END)
        self._meta.flush()
        self._meta.seek(-len(_END), os.SEEK_CUR)
        self._lines.clear()

    def close(self) -> None:
        with self._meta, self._data:
            self.flush()


class FolderWriter:
    """Starts a new file when one is full, and deletes the oldest to stay within `most_bytes`."""

    def __init__(self, folder: Path, most_bytes: float, most_a_visit: int = 0) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SkyprintError(f"cannot record to {folder}: {error.strerror}") from None
        if not os.access(folder, os.W_OK):
            raise SkyprintError(f"cannot record to {folder}: it is not writable")
        self._folder, self._most_bytes = folder, most_bytes
        self._file_bytes = min(most_bytes / _FILES_IN_A_FULL_FOLDER, _LARGEST_FILE)
        # Visits are counted afresh in each run.
        self._run = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(3)}"
        self._most_a_visit = most_a_visit
        self._kept: Counter[tuple[object, ...]] = Counter()
        self._files_begun = 0
        self._has_deleted = False
        self._open: dict[tuple[str, float, bool], _Recording] = {}

    def write(self, bursts: Iterable[Burst]) -> None:
        for fields, samples in bursts:
            if self._most_a_visit and not self._within_quota(fields):
                continue
            kind = fields["link"], fields["sample_rate"], not np.iscomplexobj(samples)
            if recording := self._open.get(kind):
                annotation = _annotation(fields, recording.count, len(samples))
                if recording.size + len(annotation) + samples.nbytes < self._file_bytes:
                    recording.add(annotation, samples)
                    continue
                self._open.pop(kind).close()
            self._files_begun += 1
            stem = self._folder / f"bursts-{self._run}-{self._files_begun:06d}"
            recording = self._open[kind] = _Recording(stem, *kind, self._run)
            recording.add(_annotation(fields, 0, len(samples)), samples)
            self._make_room()
        for recording in self._open.values():
            recording.flush()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _within_quota(self, fields: Mapping[str, Any]) -> bool:
        """Bursts that cannot be trained on have a quota of their own."""
        key = fields.get("identity"), fields.get("visit"), exclusion(fields) is None
        if len(self._kept) > _MOST_VISITS:
            self._kept.clear()
        self._kept[key] += 1
        return self._kept[key] <= self._most_a_visit

    def _make_room(self) -> None:
        """Enough for every open file to fill up."""
        growing = {r.stem: max(r.size, self._file_bytes) for r in self._open.values()}
        room = self._most_bytes - sum(growing.values())
        for data in sorted(self._folder.glob(_OURS + _DATA), key=_last_written, reverse=True):
            meta = data.with_suffix(_META)
            with suppress(FileNotFoundError, BlockingIOError), data.open("rb") as file:
                if data.with_suffix("") not in growing:
                    room -= data.stat().st_size + meta.stat().st_size
                if room < 0:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    meta.unlink()
                    data.unlink()
                    self._tell_of_deleting()

    def _tell_of_deleting(self) -> None:
        if not self._has_deleted:
            logging.getLogger("skyprint").warning(
                "%s has reached %g MB, so its oldest bursts now make way for new ones",
                self._folder,
                self._most_bytes / 1e6,
            )
        self._has_deleted = True


@dataclass(frozen=True)
class RecordedFile:
    data_path: Path
    link: str
    sample_rate: float
    audio: bool
    run: str
    #: Each has its message's keys, `sample_start`, `sample_count` and `excluded`.
    bursts: list[dict[str, Any]]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("<f4" if self.audio else "<c8")


def read_folder(folder: Path) -> Iterator[RecordedFile]:
    """The recordings in a folder and those below it, oldest first. No samples are read."""
    found = False
    for path in sorted(folder.rglob(f"[!.]*{_META}"), key=lambda path: path.name):
        try:
            recorded = _read_file(path)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise SkyprintError(f"{path} is damaged: {error!r:.100}") from None
        if recorded:
            found = True
            yield recorded
    if not found:
        raise SkyprintError(f"{folder} holds no recorded bursts: make some with --record")


def _read_file(path: Path) -> RecordedFile | None:
    metadata = _parse(path.read_bytes())
    description = metadata.get("global", {})
    if f"{_PREFIX}link" not in description:
        return None
    if description[f"{_PREFIX}format_version"] > _VERSION:
        raise SkyprintError(f"{path} was written by a newer gr-skyprint: upgrade to use it")
    recorded = RecordedFile(
        path.with_suffix(_DATA),
        description[f"{_PREFIX}link"],
        description["core:sample_rate"],
        {"rf32_le": True, "cf32_le": False}[description["core:datatype"]],
        description[f"{_PREFIX}run"],
        [],
    )
    held = recorded.data_path.stat().st_size // recorded.dtype.itemsize
    for annotation in metadata["annotations"]:
        burst = {key.partition(":")[2]: value for key, value in annotation.items()}
        burst.setdefault("excluded", None)
        if burst["sample_start"] + burst["sample_count"] <= held:
            recorded.bursts.append(burst)
    return recorded


def _parse(text: bytes) -> Any:
    """A power cut may leave the end torn. The lines before the tear are still good."""
    with suppress(ValueError):
        return json.loads(text)
    head, *lines = text.rstrip(b"\0").split(b"\n")
    if not lines:
        return {}
    metadata = json.loads(head + _END)
    with suppress(ValueError):
        for line in lines:
            metadata["annotations"].append(json.loads(line.removesuffix(b",")))
    return metadata
