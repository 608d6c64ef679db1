"""An open recording, whatever its format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from numpy.typing import NDArray

from ..times import RxTime


@dataclass(frozen=True)
class Capture:
    """What holds from one sample on."""

    first_sample: int = 0
    time: RxTime | None = None
    frequency_hz: float | None = None


@dataclass(frozen=True)
class RawSamples:
    """Interleaved IQ from the file's present position on."""

    file: BinaryIO
    datatype: str
    byte_count: int | None = None


@dataclass(frozen=True)
class DecodedSamples:
    """Blocks with one row for each output: a complex one for IQ, or real ones for audio."""

    blocks: Iterator[NDArray[Any]]
    audio_channels: int = 0


@dataclass
class Recording:
    samples: RawSamples | DecodedSamples
    #: Zero only until `open_recording` has settled it.
    sample_rate: float
    #: None where the end is not known beforehand.
    sample_count: int | None
    captures: list[Capture] = field(default_factory=lambda: [Capture()])

    @property
    def audio_channels(self) -> int:
        return self.samples.audio_channels if isinstance(self.samples, DecodedSamples) else 0

    @property
    def frequency_hz(self) -> float | None:
        """The centre frequency, if the recording names one and keeps to it."""
        named = {capture.frequency_hz for capture in self.captures} - {None}
        return named.pop() if len(named) == 1 else None


def bytes_per_sample(datatype: str) -> int:
    return int(datatype[2:].partition("_")[0]) // 4
