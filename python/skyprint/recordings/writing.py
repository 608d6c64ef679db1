"""Writes IQ as a recording in any of the formats that are read."""

import wave
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from .formats import Format

_INTEGERS = {Format.CU8: "u1", Format.CS8: "i1", Format.CS16: "<i2"}


def encode(samples: NDArray[np.complex64], raw: Format) -> bytes:
    """Integer formats clip at full scale, as a converter does."""
    return samples.tobytes() if raw == Format.CF32 else _quantise(samples.view(np.float32), raw)


def write_samples(
    file: BinaryIO, blocks: Iterable[NDArray[np.complex64]], holds: Format, sample_rate: float
) -> None:
    if holds not in (Format.WAV_IQ, Format.WAV_AUDIO):
        file.writelines(encode(block, holds) for block in blocks)
        return
    with wave.open(file, "wb") as sound:
        sound.setnchannels(2 if holds == Format.WAV_IQ else 1)
        sound.setsampwidth(2)
        sound.setframerate(sample_rate)
        for block in blocks:
            values = block.view(np.float32) if holds == Format.WAV_IQ else np.abs(block)
            sound.writeframesraw(_quantise(values, Format.CS16))


def _quantise(values: NDArray[np.float32], raw: Format) -> bytes:
    dtype = np.dtype(_INTEGERS[raw])
    limits = np.iinfo(dtype)
    codes = (values + 1) * 127.5 if raw == Format.CU8 else values * -limits.min
    return np.clip(np.rint(codes), limits.min, limits.max).astype(dtype).tobytes()
