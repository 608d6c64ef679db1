"""A transmitter on one visit: how it drifts, and the paths from its antennas."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from .channel import Transmission, Transmitter
from .transponder import Transponder
from .wobble import Wobble, draw_wobble

_ECHOES = 2
# As an aircraft crosses the sky, an echo's phase turns by up to this, for each microsecond of
# its delay: 240 m/s across the line of sight at 90 km, at 1090 MHz.
_ECHO_HZ_PER_US = 3.0
_VHF_SHARE = 0.12


@dataclass(frozen=True)
class Antenna:
    gain_db: float
    fading_db: Wobble
    #: Delay in seconds, gain at time zero, and how fast that turns in hertz.
    echoes: tuple[tuple[float, complex, float], ...]

    def echoes_at(self, time_s: float) -> tuple[tuple[float, complex], ...]:
        turned = 2j * math.pi * time_s
        return tuple([(late_s, gain * cmath.exp(turned * hz)) for late_s, gain, hz in self.echoes])


@dataclass(frozen=True)
class Emitter:
    unit: Transmitter
    source: str
    snr_db: float
    carrier_wander_hz: Wobble
    antennas: tuple[Antenna, ...]

    def send(
        self, time_s: float, frame: bytes, identity: str, doppler_hz: float = 0.0, count: int = 0
    ) -> Transmission:
        """`count` numbers the bursts of a kind, which take the antennas in turn."""
        antenna = self.antennas[count % len(self.antennas)]
        return Transmission(
            time_s,
            frame,
            self.unit,
            self.snr_db + antenna.gain_db + antenna.fading_db.at(time_s),
            identity,
            doppler_hz + self.carrier_wander_hz.at(time_s),
            source=self.source,
            echoes=antenna.echoes_at(time_s),
        )


def draw_emitter(
    rng: np.random.Generator, unit: Transmitter, source: str, snr_db: float, antennas: int = 1
) -> Emitter:
    """`unit` as it is on some day, seen from somewhere new. Each call is another visit."""
    turning = _ECHO_HZ_PER_US * (1.0 if isinstance(unit, Transponder) else _VHF_SHARE)
    gains_db = rng.normal(0, 2, antennas)
    return Emitter(
        unit.on_some_day(rng),
        source,
        snr_db,
        draw_wobble(rng, unit.carrier_wander_hz, 20, 1200),
        tuple(_draw_antenna(rng, float(gain), turning) for gain in gains_db - gains_db.mean()),
    )


def _draw_antenna(rng: np.random.Generator, gain_db: float, hz_per_us: float) -> Antenna:
    """Echoes off things 10 to 600 m from the receiver, 18 to 35 dB down."""
    delays_us = np.exp(rng.uniform(np.log(0.03), np.log(2.0), _ECHOES))
    gains = 10 ** (rng.uniform(-35, -18, _ECHOES) / 20) * np.exp(2j * np.pi * rng.random(_ECHOES))
    turns_hz = delays_us * hz_per_us * rng.uniform(-1, 1, _ECHOES)
    echoes = zip((delays_us / 1e6).tolist(), gains.tolist(), turns_hz.tolist(), strict=True)
    return Antenna(gain_db, draw_wobble(rng, 1.5, 2, 60), tuple(echoes))
