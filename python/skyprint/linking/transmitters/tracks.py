"""One visit of one identity, and the summaries of its bursts that become nodes."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...fingerprinting.traits import FingerprintSpace
from ...verify.policy import Settings, policy_for
from ...verify.population import Population
from ...verify.priors import UNSEEN, Array, Priors
from ...verify.states import Row, mean_of
from ...verify.templates import Templates

_WINDOW_BURSTS = 256
_POWER_BIAS = 0.25
_OUTLIER_SIGMAS = 4.0
QUARTERS = 4


class Heard(NamedTuple):
    """A burst that is fit to fingerprint."""

    identity: str
    is_relay: bool
    time_s: float
    level_db: float
    embedding: Array
    variance: Array


class Stretch(NamedTuple):
    """The mean of some bursts. `stacked` gives the same fields with a row for each of many."""

    mean: Array
    variance: Array
    level_db: Array
    first_s: Array
    last_s: Array

    @staticmethod
    def stacked(stretches: Sequence["Stretch"]) -> "Stretch":
        return Stretch(*map(np.array, zip(*stretches, strict=True)))

    @property
    def middle_s(self) -> Array:
        return (self.first_s + self.last_s) / 2


@dataclass(eq=False)
class Track:
    identity: str
    is_relay: bool
    start_s: float
    end_s: float
    #: Its latest bursts, until it ends.
    window: deque[Heard] = field(default_factory=lambda: deque(maxlen=_WINDOW_BURSTS))
    whole: Stretch | None = None
    #: The same bursts in four parts with none in common: two early ones and two late ones.
    quarters: list[Stretch] = field(default_factory=list)
    #: Whether it had new bursts at the last review, and whether those included its first ones.
    is_fresh: bool = True
    is_young: bool = True


class Meter:
    """Turns bursts into stretches, by the detector's own arithmetic."""

    def __init__(self, space: FingerprintSpace) -> None:
        self.priors = Priors(space)
        self.policy = policy_for(space.link, Settings())
        self.least_bursts = max(QUARTERS, 2 * self.policy.enrolment_bursts - 2)
        self._is_power = np.array([trait.unit == "deg2" for trait in space.traits])
        self._templates = Templates(self.priors, self.policy, Population(self.priors))

    def drift(self, apart_s: Array) -> Array:
        """The variance that each trait of one transmitter gains in these times."""
        return self._templates.walked_in(abs(apart_s))

    def whole(self, track: Track) -> Stretch:
        return self._stretch(*self._columns(track))

    def quarters(self, track: Track) -> list[Stretch]:
        columns = self._columns(track)
        # At random, since antennas and kinds of message take turns.
        rng = np.random.default_rng(0)
        halves = map(rng.permutation, np.array_split(np.arange(len(track.window)), 2))
        parts = (part for half in halves for part in np.array_split(half, 2))
        return [self._stretch(*(column[part] for column in columns)) for part in parts]

    def _columns(self, track: Track) -> tuple[Array, Array, Array, Array]:
        _, _, *columns = zip(*track.window, strict=True)
        times_s, levels_db, embeddings, variances = map(np.array, columns)
        traits = np.s_[:, : self.priors.size]
        return times_s, levels_db, embeddings[traits], np.minimum(variances[traits], UNSEEN)

    def _stretch(self, times_s: Array, levels_db: Array, values: Array, noise: Array) -> Stretch:
        state = self._templates.fit(values, noise)
        reach = _OUTLIER_SIGMAS * np.sqrt(noise + state[Row.SCATTER])
        clipped = np.clip(values, state[Row.MEAN] - reach, state[Row.MEAN] + reach)
        mean, variance = mean_of(self._templates.fit(clipped, noise), Row.VISIT_SUM)
        # A power's variance grows with its value, so its weighted mean is biased by the level.
        variance += self._is_power * (_POWER_BIAS**2 * np.median(noise, axis=0))
        return Stretch(mean, variance, levels_db.mean(), times_s.min(), times_s.max())
