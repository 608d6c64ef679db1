"""What is known of a transmitter's traits: scoring a burst against it, and learning from one.

Each trait is a Kalman filter. A burst differs from the reference by the reference's own
uncertainty, by how unsteady this transmitter is, and by the burst's noise.
"""

from enum import IntEnum

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..fingerprinting.traits import FingerprintSpace

#: One row for each `Row`, one column for each trait.
Reference = NDArray[np.float64]

# Student's t in place of a Gaussian, since real bursts have outliers.
_DEGREES_OF_FREEDOM = 8.0
# Another transmitter is often of the same design, and then shares most traits.
_SHARED_TRAIT_CHANCE = 0.7
_LEAST_SIGHTINGS = 3
_MEMORY_BURSTS = 60.0
# A scatter seen in this many bursts may well be twice as large.
_CAUTION_BURSTS = 8.0
# A trait wanders through its spread between visits in about this time.
_VISIT_TIME_S = 1800.0
# It also moves by this share of its burst-to-burst variance with every burst.
_WALK_SHARE = 0.05
_UNKNOWN = 1e4


class Row(IntEnum):
    MEAN = 0
    UNCERTAINTY = 1
    SIGHTINGS = 2
    EXCESS_SUM = 3
    EXCESS_WEIGHT = 4


class ReferenceModel:
    """Works on batches with one burst, and one reference, for each of several identities."""

    def __init__(self, space: FingerprintSpace) -> None:
        spreads = [[t.visit / t.population, t.burst / t.population] for t in space.traits]
        self._visit, self._burst = torch.tensor(spreads, dtype=torch.float64).T ** 2
        with_phase = [(t.with_phase / t.population) ** 2 for t in space.traits]
        self._with_phase = torch.tensor(with_phase, dtype=torch.float64)
        gauges = [t.coefficient.startswith("early_") for t in space.traits]
        self._phase_gauge = torch.where(torch.tensor(gauges), 1 / self._with_phase, 0) / max(
            sum(gauges), 1
        )

    def blank(self) -> Reference:
        reference = np.zeros((len(Row), len(self._burst)))
        reference[Row.UNCERTAINTY] = _UNKNOWN
        return reference

    def unsteadiness(self, references: Tensor) -> Tensor:
        """The variance from burst to burst, apart from noise."""
        excess = references[:, Row.EXCESS_SUM] / (references[:, Row.EXCESS_WEIGHT] + 1e-30)
        excess = excess * (1 + _CAUTION_BURSTS / references[:, Row.SIGHTINGS].clamp(min=1))
        # A few bursts say little about one trait's scatter, but a phase that wanders shakes
        # many traits at once, and together they show it.
        restlessness = (excess * self._phase_gauge).sum(dim=1, keepdim=True)
        return torch.maximum(excess, self._burst + restlessness.clamp(min=0) * self._with_phase)

    def judge(
        self, references: Tensor, value: Tensor, noise: Tensor, age_s: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each trait's share of the score, and the references as they would be after learning.

        A score is the log-likelihood ratio of "the same transmitter" to "another one".
        `age_s` is the time since each reference last learnt.
        """
        mean, uncertainty, sightings, excess_sum, excess_weight = references.unbind(1)
        seen = noise.isfinite()
        noise = torch.where(seen, noise, _UNKNOWN)
        unsteadiness = self.unsteadiness(references)
        drift = self._visit * (age_s / _VISIT_TIME_S).clamp(0, 1).unsqueeze(1)
        uncertainty = torch.maximum(uncertainty, unsteadiness / sightings.clamp(min=1))
        uncertainty = uncertainty + 2 * drift + _WALK_SHARE * self._burst
        spread = uncertainty + unsteadiness + noise
        error = value - mean

        # Half of the others are anywhere in the population, and half are near this one.
        anywhere = _log_density(value, 1 + unsteadiness + noise)
        nearby = _log_density(error, 0.1 + spread)
        other = torch.logaddexp(anywhere, nearby) - np.log(2)
        odds_against = (other - _log_density(error, spread)).clamp(max=50).exp()
        shares = -torch.log(_SHARED_TRAIT_CHANCE + (1 - _SHARED_TRAIT_CHANCE) * odds_against)
        shares = torch.where(seen & (sightings >= _LEAST_SIGHTINGS), shares, 0.0)

        # While a trait is new, any error may be the transmitter's nature. Later it is capped.
        cap = torch.where(sightings < 2 * _LEAST_SIGHTINGS, torch.inf, 3 * spread.sqrt())
        error = torch.clamp(error, -cap, cap)
        gain = uncertainty / spread
        weight = torch.where(sightings > 0, (self._burst / (self._burst + noise)) ** 2, 0.0)
        excess = (error**2 - 2 * drift).clamp(min=0) * sightings / (sightings + 1) - noise
        keep = 1 - weight / _MEMORY_BURSTS
        learnt = torch.stack(
            [
                mean + gain * error,
                uncertainty * (1 - gain),
                sightings + 1,
                excess_sum * keep + weight * excess,
                excess_weight * keep + weight,
            ],
            dim=1,
        )
        return shares, torch.where(seen.unsqueeze(1), learnt, references)


def _log_density(error: Tensor, variance: Tensor) -> Tensor:
    tail = torch.log1p(error**2 / (_DEGREES_OF_FREEDOM * variance))
    return -0.5 * (variance.log() + (_DEGREES_OF_FREEDOM + 1) * tail)
