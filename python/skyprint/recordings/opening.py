"""Works out what a recording is from what the user said, its name and its header."""

import math
import os
import stat
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import BinaryIO

from ..errors import SkyprintError
from ..times import from_unix, parse_time
from .formats import DATATYPES, STANDARD_STREAM, Format, is_sigmf, is_sound, raw_format_of
from .recording import RawSamples, Recording, bytes_per_sample


def open_recording(
    path: str,
    holds: Format | None = None,
    sample_rate: float | None = None,
    start_time: str | None = None,
    wav_holds: Format | None = None,
) -> Recording:
    """What is given overrides the header. `wav_holds` is for a WAV where `holds` is not given."""
    name = "standard input" if path == STANDARD_STREAM else path
    try:
        file = FileIO(os.dup(0) if path == STANDARD_STREAM else path)
        status = os.fstat(file.fileno())
        is_file = stat.S_ISREG(status.st_mode)
        size = status.st_size if is_file else None
        if size == 0:
            raise SkyprintError(f"{name} is empty")
        recording = _open_by_kind(path, name, file, size, holds, wav_holds)
    except OSError as error:
        raise SkyprintError(f"cannot read {error.filename or name}: {error.strerror}") from error

    rate = recording.sample_rate = sample_rate or recording.sample_rate
    if not rate:
        raise SkyprintError(f"{name} does not hold its sample rate: give it, as in --rate 2.4M")
    if not 0 < rate < math.inf:
        raise SkyprintError(f"{rate} is not a sample rate")

    first = recording.captures[0]
    if start_time:
        recording.captures = [replace(capture, time=None) for capture in recording.captures]
        recording.captures[0] = replace(first, time=parse_time(start_time))
    elif first.time is None and is_file:
        # A recorder last writes to its file at the end.
        began = status.st_mtime - (recording.sample_count or 0) / rate
        recording.captures[0] = replace(first, time=from_unix(began))
    return recording


def _open_by_kind(
    path: str,
    name: str,
    file: BinaryIO,
    size: int | None,
    holds: Format | None,
    wav_holds: Format | None,
) -> Recording:
    # The readers are imported late, since each takes longer to load than a short file to decode.
    is_bare_data = path.lower().endswith("-data") and not Path(path[:-4] + "meta").exists()
    if is_sigmf(path) and not (is_bare_data and holds):
        from .sigmf_reader import open_sigmf

        file.close()
        recording = open_sigmf(path)
        assert isinstance(recording.samples, RawSamples)
        if holds and DATATYPES.get(holds) != recording.samples.datatype:
            raise SkyprintError(
                f"{name} says that it holds {recording.samples.datatype}, not {holds}"
            )
        return recording

    holds = holds or raw_format_of(path)
    if holds in DATATYPES:
        datatype = DATATYPES[holds]
        count = None if size is None else size // bytes_per_sample(datatype)
        return Recording(RawSamples(file, datatype), 0, count)

    has_wav_header = size is not None and os.pread(file.fileno(), 4, 8) == b"WAVE"
    if holds or is_sound(path) or has_wav_header:
        from .sound_reader import open_sound

        return open_sound(file, name, holds or wav_holds)
    raise SkyprintError(f"cannot tell the format of {name}: give --format {' | '.join(Format)}")
