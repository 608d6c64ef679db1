"""An airband scanner between the antenna and a sound card."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .receiver import Samples

_TAPS_S = 0.01


@dataclass(frozen=True)
class Scanner:
    """Recordings through real ones tilt the tones by up to 6 dB, and distort them by up to 17%."""

    low_cut_hz: float
    high_cut_hz: float
    square_law: float
    cube_law: float

    def audio(self, blocks: Iterable[Samples], sample_rate: float) -> Iterator[Samples]:
        """The sound, about a level of one half so that it is its own envelope."""
        count = round(_TAPS_S * sample_rate)
        turning = 1j * np.fft.rfftfreq(count, 1 / sample_rate)
        gain = (turning / (turning + self.low_cut_hz)) ** 2 / (1 + turning / self.high_cut_hz) ** 2
        taps, before = np.fft.irfft(gain, count), np.zeros(count - 1)
        for block in blocks:
            heard = np.concatenate([before, abs(block)])
            before = heard[len(block) :]
            # Its gain control holds every signal at the same level, at which it distorts.
            level = np.convolve(heard, np.hanning(count) / np.hanning(count).sum(), "valid")
            tones = np.clip(np.convolve(heard, taps, "valid") / (level + 1e-9), -1.2, 1.2)
            tones += self.square_law * tones**2 + self.cube_law * tones**3
            yield (0.5 + 0.2 * tones).astype(np.complex64)


def draw_scanner(rng: np.random.Generator) -> Scanner:
    low_cut_hz, high_cut_hz = 10 ** rng.uniform([1.3, 2.9], [3.2, 4.5])
    return Scanner(low_cut_hz, high_cut_hz, rng.normal(0, 0.2), rng.normal(0, 0.1))
