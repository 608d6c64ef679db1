"""Turns transmissions into the samples that a receiver delivers."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .transponder import Transponder
from .vhf_radio import VhfRadio

Transmitter = Transponder | VhfRadio
Samples = NDArray[np.complex64]

_BLOCK = 1 << 16
_LONGEST_LEAD_S = 0.5
_ROLL_OFF = 0.25


@dataclass(frozen=True)
class Transmission:
    """One burst as it reaches the antenna, and the truth about it."""

    time_s: float
    frame: bytes
    transmitter: Transmitter
    #: ADS-B: pulse power over the noise in 2 MHz. ACARS: C/N0 in dB-Hz.
    snr_db: float
    identity: str = ""
    #: Channel and Doppler, from the receiver's centre frequency.
    offset_hz: float = 0.0
    impostor: bool = False


@dataclass(frozen=True)
class Receiver:
    """A radio with white noise and a root-raised-cosine filter, -3 dB at half its rate."""

    sample_rate: float
    noise_dbfs: float = -38.0


def render(
    transmissions: Iterable[Transmission], receiver: Receiver, duration_s: float, seed: int
) -> Iterator[Samples]:
    """Blocks of IQ for transmissions in order of time. `duration_s` may be infinite."""
    noise_rng, burst_rng = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
    noise_scale = np.float32(10 ** (receiver.noise_dbfs / 20) / math.sqrt(2))
    upcoming = iter(transmissions)
    waiting = next(upcoming, None)
    on_air: list[tuple[int, Samples]] = []
    total = round(duration_s * receiver.sample_rate) if math.isfinite(duration_s) else math.inf
    first = 0
    while first < total:
        end = int(min(first + _BLOCK, total))
        while waiting and waiting.time_s < end / receiver.sample_rate + _LONGEST_LEAD_S:
            on_air.append(receive(waiting, receiver, burst_rng))
            waiting = next(upcoming, None)
        noise = noise_rng.standard_normal(2 * (end - first), dtype=np.float32)
        block = (noise * noise_scale).view(np.complex64)
        for start, burst in on_air:
            low, high = max(start, first), min(start + len(burst), end)
            if low < high:
                block[low - first : high - first] += burst[low - start : high - start]
        on_air = [(start, burst) for start, burst in on_air if start + len(burst) > end]
        yield block
        first = end


def receive(
    transmission: Transmission, receiver: Receiver, rng: np.random.Generator
) -> tuple[int, Samples]:
    """One burst without noise, and the index of its first sample."""
    unit, rate = transmission.transmitter, receiver.sample_rate
    key_up_s, key_down_s = unit.key_up_s(rng), unit.duration_s(transmission.frame)
    first = math.floor((transmission.time_s + key_up_s - unit.margin_s) * rate)
    count = _fast_length((key_down_s - key_up_s + 2 * unit.margin_s) * rate + 1)
    oversampling = math.ceil(unit.synthesis_rate / rate)
    time_s = (
        first / rate - transmission.time_s + np.arange(count * oversampling) / (rate * oversampling)
    )

    amplitude, phase = unit.waveform(transmission.frame, time_s, key_up_s, rng)
    phase += 2 * np.pi * (transmission.offset_hz * time_s + rng.random())
    level_db = transmission.snr_db + receiver.noise_dbfs
    amplitude *= 10 ** (level_db / 20) * math.sqrt(unit.noise_bandwidth_hz / rate)
    burst = amplitude * np.exp(1j * phase)
    if oversampling > 1:
        spectrum = np.fft.fft(burst) * _filter_response(count, oversampling)
        burst = np.fft.ifft(spectrum.reshape(oversampling, count).mean(axis=0))
    return first, burst.astype(np.complex64)


def _fast_length(at_least: float) -> int:
    step = 1 << max(int(math.log2(at_least)) - 3, 0)
    return step * math.ceil(at_least / step)


@lru_cache(maxsize=16)
def _filter_response(count: int, oversampling: int) -> NDArray[np.float64]:
    cycles_per_sample = np.abs(np.fft.fftfreq(count * oversampling, 1 / oversampling))
    through_edge = np.clip((cycles_per_sample - (1 - _ROLL_OFF) / 2) / _ROLL_OFF, 0, 1)
    return np.cos(np.pi / 2 * through_edge)
