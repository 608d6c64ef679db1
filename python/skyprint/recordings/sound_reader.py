"""Opens WAV and other sound files, as IQ or as audio."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from ..errors import SkyprintError
from .formats import Format
from .recording import DecodedSamples, Recording

_OPTIONS = {
    # Playlists and the like would make FFmpeg open whatever they name.
    "format_whitelist": "wav,w64,flac,ogg,mp3",
    "max_size": str(1 << 18),
}


def open_sound(file: BinaryIO, name: str, holds: Format | None) -> Recording:
    try:
        container = av.open(file, "r", container_options=_OPTIONS)
        stream = container.streams.audio[0]
    except (av.FFmpegError, IndexError) as error:
        raise SkyprintError(f"cannot read {name}: it is not a WAV file, or is damaged") from error

    channels = stream.channels
    if holds is None and channels == 2:
        raise SkyprintError(
            f"{name} has two channels: say whether they are I and Q (--format wav-iq) "
            "or two radios' audio (--format wav-audio)"
        )
    is_iq = holds == Format.WAV_IQ
    if is_iq and channels != 2:
        raise SkyprintError(f"IQ needs two channels, and {name} has {channels}")

    samples = DecodedSamples(_blocks(container, channels, is_iq), 0 if is_iq else channels)
    count = container.duration * stream.rate // av.time_base if container.duration else None
    return Recording(samples, stream.rate, count)


def _blocks(container: InputContainer, channels: int, is_iq: bool) -> Iterator[NDArray[Any]]:
    with container:
        for packet in container.demux(audio=0):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                # What is left of a sample that the end of the file cut short.
                if packet.size < 8 * channels:
                    continue
                raise
            for frame in frames:
                assert isinstance(frame, av.AudioFrame)
                values = _full_scale_one(frame.to_ndarray())
                columns = values.T if frame.format.is_planar else values.reshape(-1, channels)
                yield (np.ascontiguousarray(columns).view(np.complex64) if is_iq else columns).T


def _full_scale_one(values: NDArray[Any]) -> NDArray[np.float32]:
    floats = values.astype(np.float32)
    if values.dtype.kind == "u":
        floats -= 127.5
        floats /= 127.5
    elif values.dtype.kind == "i":
        floats /= -np.iinfo(values.dtype).min
    return floats
