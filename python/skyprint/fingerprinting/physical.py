"""The built-in fingerprint: physical coefficients on a common scale, with no training."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._native import AcarsMeter, AdsbMeter
from ..links import Link
from .traits import ACARS_AUDIO, ACARS_IQ, ADSB, FingerprintSpace

_USUAL_ACARS_HZ = 131.55e6
# Angles wrap where the fewest transmitters are: (lowest angle, period).
_WRAPS = {"preamble_step_deg": (-255.0, 360.0), "tone_phase_deg": (-90.0, 180.0)}


def space_for(link: Link, audio: bool) -> FingerprintSpace:
    return ADSB if link == Link.ADSB else ACARS_AUDIO if audio else ACARS_IQ


def measure(
    link: Link, samples: NDArray[Any], sample_rate: float, frame_start: float, frame: bytes
) -> NDArray[np.float32]:
    """One burst's coefficients, by the code that the receivers run. Real samples are audio."""
    meter = _meter(link, sample_rate, not np.iscomplexobj(samples))
    return meter.measure(samples, frame_start, frame)


@lru_cache(maxsize=8)
def _meter(link: Link, sample_rate: float, audio: bool) -> AdsbMeter | AcarsMeter:
    return AdsbMeter(sample_rate) if link == Link.ADSB else AcarsMeter(sample_rate, audio)


class PhysicalFingerprint(torch.nn.Module):
    """Coefficients to an embedding, with the variance that noise gives each entry.

    The variance is infinite for a trait that the burst does not show.
    """

    def __init__(self, space: FingerprintSpace) -> None:
        super().__init__()
        self.space = space
        measured = AdsbMeter.names if space.link == Link.ADSB else AcarsMeter.names
        traits = space.traits
        self.coefficient_count = 2 * len(measured)
        self._columns = torch.tensor([measured.index(trait.coefficient) for trait in traits])
        self._to_unit = torch.tensor([1e-3 if trait.unit == "kHz" else 1.0 for trait in traits])
        self._relative = torch.tensor(
            [t.coefficient == "carrier_hz" and t.unit == "ppm" for t in traits]
        )
        self._squared = torch.tensor([trait.coefficient.endswith("_deg2") for trait in traits])
        self._wraps = [
            (i, *_WRAPS[t.coefficient]) for i, t in enumerate(traits) if t.coefficient in _WRAPS
        ]
        self._typical = torch.tensor([float(trait.typical) for trait in traits])
        self._population = torch.tensor([float(trait.population) for trait in traits])

    def forward(self, coefficients: Tensor, frequency_hz: Tensor) -> tuple[Tensor, Tensor]:
        """`frequency_hz` is each burst's channel, or NaN."""
        value, variance = (half[:, self._columns] for half in coefficients.chunk(2, dim=1))

        # A crystal's error is the same share of every channel.
        to_ppm = 1e6 / frequency_hz.nan_to_num(_USUAL_ACARS_HZ).unsqueeze(1)
        scale = torch.where(self._relative, to_ppm, self._to_unit)
        value, variance = value * scale, variance * scale**2

        # A power with the noise taken out may be negative, and its root is steep near zero.
        root = value.clamp(min=0).sqrt()
        root_variance = variance / (4 * root**2 + variance.sqrt().nan_to_num(posinf=1) + 1e-12)
        value = torch.where(self._squared, root, value)
        variance = torch.where(self._squared, root_variance, variance)

        for column, lowest, period in self._wraps:
            value[:, column] = (value[:, column] - lowest) % period + lowest
        return (value - self._typical) / self._population, variance / self._population**2
