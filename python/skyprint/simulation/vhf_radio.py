"""ACARS transmitters: AM radios that send MSK tones, with the flaws that real ones show."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

BIT_RATE = 2400.0
SYNC = bytes([0xAB, 0x2A, 0x16, 0x16, 0x01])
_KEY_DOWN_S = 0.5e-3


@dataclass(frozen=True)
class VhfRadio:
    """One physical unit. The defaults describe a flawless one."""

    synthesis_rate: ClassVar[float] = 96e3
    margin_s: ClassVar[float] = 3e-3
    #: One hertz, so that this link's SNR is C/N0.
    noise_bandwidth_hz: ClassVar[float] = 1.0

    design: str = "flawless"
    carrier_hz: float = 0.0
    carrier_jitter_hz: float = 0.0
    settling_hz: float = 0.0
    settling_ms: float = 10.0
    clock_ppm: float = 0.0
    clock_jitter_ppm: float = 0.0
    depth: float = 0.85
    tilt_db: float = 0.0
    second_harmonic: float = 0.0
    third_harmonic: float = 0.0
    am_to_pm_deg: float = 0.0
    key_up_ms: float = 0.2
    overshoot: float = 0.0
    prekey_ms: float = 200 / 2.4
    prekey_jitter_ms: float = 0.0

    def key_up_s(self, rng: np.random.Generator) -> float:
        """When it starts to send, counted from the `+`."""
        prekey_ms = self.prekey_ms + rng.uniform(-1, 1) * self.prekey_jitter_ms
        return -max(prekey_ms, 0.0) / 1e3

    def duration_s(self, frame: bytes) -> float:
        return (8 * len(SYNC + frame) + 2) / BIT_RATE / (1 + self.clock_ppm * 1e-6) + _KEY_DOWN_S

    def waveform(
        self, frame: bytes, time_s: NDArray[np.float64], key_up_s: float, rng: np.random.Generator
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Amplitude, 1 for the unmodulated carrier, and phase in radians at the given times."""
        audio = self._audio(frame, time_s, rng)
        keyed_s = np.maximum(time_s - key_up_s, 0)
        rise = keyed_s / (self.key_up_ms / 2.2e3)
        level = (1 - np.exp(-rise)) * (1 + self.overshoot * np.exp(-keyed_s / 4e-3))
        level *= np.clip((self.duration_s(frame) - time_s) / _KEY_DOWN_S, 0, 1)

        settling_s = self.settling_ms / 1e3
        cycles = rng.normal(self.carrier_hz, self.carrier_jitter_hz) * time_s
        cycles -= self.settling_hz * settling_s * np.exp(-keyed_s / settling_s)
        phase = 2 * np.pi * cycles + np.radians(self.am_to_pm_deg) * self.depth * audio
        return level * np.maximum(1 + self.depth * audio, 0), phase

    def _audio(
        self, frame: bytes, time_s: NDArray[np.float64], rng: np.random.Generator
    ) -> NDArray[np.float64]:
        bits = np.unpackbits(np.frombuffer(SYNC + frame, np.uint8), bitorder="little")
        position = time_s * BIT_RATE * (1 + rng.normal(self.clock_ppm, self.clock_jitter_ppm) / 1e6)
        # A change of bit is half a cycle of 1,200 Hz; all else, the pre-key too, is 2,400 Hz.
        changes = np.concatenate([[0], np.diff(bits.astype(int), prepend=1) != 0, [0]])
        half_cycles_lost = np.interp(position, np.arange(len(bits) + 1), np.cumsum(changes[:-1]))
        angle = np.pi * (2 * position - half_cycles_lost)
        is_low = changes[np.clip(np.floor(position).astype(int) + 1, 0, len(changes) - 1)]
        tone = np.sin(angle) * 10 ** (self.tilt_db * (0.5 - is_low) / 20)
        return (
            tone
            + self.second_harmonic * (2 * tone**2 - 1)
            + self.third_harmonic * (4 * tone**3 - 3 * tone)
        )


def draw_vhf_radio(rng: np.random.Generator) -> VhfRadio:
    """An aircraft's or ground station's radio, spread as seven off-air bursts suggest."""
    return VhfRadio(
        "airborne",
        carrier_hz=rng.normal(0, 350),
        carrier_jitter_hz=8,
        settling_hz=rng.normal(0, 60),
        settling_ms=rng.uniform(4, 20),
        clock_ppm=rng.normal(-150, 60) if rng.random() < 0.2 else rng.normal(0, 35),
        clock_jitter_ppm=8,
        depth=rng.uniform(0.85, 0.98),
        tilt_db=rng.normal(-0.4, 0.6),
        second_harmonic=rng.normal(0, 0.02),
        third_harmonic=rng.normal(0, 0.012),
        am_to_pm_deg=rng.normal(0, 5),
        key_up_ms=rng.uniform(3, 6) if rng.random() < 0.15 else rng.uniform(0.2, 1),
        overshoot=rng.uniform(0.05, 0.25) if rng.random() < 0.15 else 0.0,
        prekey_ms=rng.uniform(76, 84),
        prekey_jitter_ms=3.5,
    )


def draw_vhf_sdr(rng: np.random.Generator) -> VhfRadio:
    """A software radio: undistorted tones, and one crystal behind carrier and clock."""
    error_ppm = rng.uniform(-15, 15)
    return VhfRadio(
        "sdr",
        carrier_hz=131.55 * error_ppm,
        carrier_jitter_hz=3,
        clock_ppm=error_ppm,
        depth=rng.uniform(0.8, 1.0),
        key_up_ms=0.05,
        prekey_ms=rng.uniform(53, 85),
    )
