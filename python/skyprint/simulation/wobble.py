"""Slow random changes that can be read at any time, in any order."""

import math
from dataclasses import dataclass

import numpy as np

_WAVES = 4


@dataclass(frozen=True)
class Wobble:
    #: Amplitude, radians a second, and phase.
    waves: tuple[tuple[float, float, float], ...] = ()

    def at(self, time_s: float) -> float:
        return sum([size * math.sin(speed * time_s + phase) for size, speed, phase in self.waves])


def draw_wobble(
    rng: np.random.Generator, rms: float, shortest_period_s: float, longest_period_s: float
) -> Wobble:
    """One wave from each part of the range of periods. The longer are larger, as in a walk."""
    parts = (np.arange(_WAVES) + rng.random(_WAVES)) / _WAVES
    periods_s = shortest_period_s * (longest_period_s / shortest_period_s) ** parts
    sizes = rms * np.sqrt(2 * periods_s / periods_s.sum())
    phases = rng.uniform(0, 2 * np.pi, _WAVES)
    waves = np.column_stack([sizes, 2 * np.pi / periods_s, phases])
    return Wobble(tuple((size, speed, phase) for size, speed, phase in waves.tolist()))
