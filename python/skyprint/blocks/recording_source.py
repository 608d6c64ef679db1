"""The block that plays a recording."""

import numpy as np
from gnuradio import gr

from .._native import sample_reader
from ..errors import SkyprintError
from ..recordings.formats import Format
from ..recordings.opening import open_recording
from ..recordings.recording import RawSamples, Recording
from .block_source import BlockSource, stream_tags


class recording_source(gr.hier_block2):
    """Plays raw IQ, WAV, SigMF or standard input (`-`), with time, rate and frequency tags.

    It has one complex output, or one float output for each channel of audio. Arguments that
    are left empty come from the file. `audio_channels`, zero for IQ, is checked if given.
    """

    def __init__(
        self,
        source: str | Recording,
        format: str = "",  # noqa: A002
        sample_rate: float = 0,
        start_time: str = "",
        audio_channels: int | None = None,
    ) -> None:
        if format and format not in tuple(Format):
            raise SkyprintError(f"{format!r} is not a format: use {', '.join(Format)}")
        if not isinstance(source, Recording):
            source = open_recording(
                str(source), Format(format) if format else None, sample_rate, start_time
            )
        if audio_channels not in (None, source.audio_channels):
            held = f"{source.audio_channels} channels of audio" if source.audio_channels else "IQ"
            raise SkyprintError(f"the recording holds {held}: set the block's output to match")
        self.recording = source
        self.sample_rate = source.sample_rate
        samples, tags = source.samples, stream_tags(source.captures, source.sample_rate)
        outputs: list[type] = [np.float32] * source.audio_channels or [np.complex64]
        super().__init__(
            "recording_source",
            gr.io_signature(0, 0, 0),
            gr.io_signature(len(outputs), len(outputs), np.dtype(outputs[0]).itemsize),
        )

        if isinstance(samples, RawSamples):
            with samples.file as file:
                byte_count = -1 if samples.byte_count is None else samples.byte_count
                self._reader = sample_reader(file.fileno(), samples.datatype, byte_count, tags)
        else:
            self._reader = BlockSource("recording_source", samples.blocks, outputs, tags)
        for port in range(len(outputs)):
            self.connect((self._reader, port), (self, port))

    def finish(self) -> None:
        """Ends the stream early, as the end of the file would."""
        self._reader.finish()

    def samples_played(self) -> int:
        """Only while the flowgraph runs."""
        return int(self._reader.nitems_written(0))
