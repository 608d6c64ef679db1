"""A whole simulated sky for one link: its traffic, and the samples that it gives."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import SkyprintError
from ..links import Link
from .acars_scene import acars_scene
from .adsb_scene import adsb_scene
from .channel import Receiver, Samples, Transmission, render

_SCENES = {Link.ADSB: adsb_scene, Link.ACARS: acars_scene}
_FREQUENCY_HZ = {Link.ADSB: 1090e6, Link.ACARS: 131.55e6}
# What leaves the strongest burst just inside full scale.
_NOISE_DBFS_PER_HZ = {Link.ADSB: -100.0, Link.ACARS: -84.0}
_RATES = {Link.ADSB: (2e6, 100e6), Link.ACARS: (12e3, 20e6)}
_MOST_AIRCRAFT = 2000
_USUAL_RATE = {Link.ADSB: 2.4e6, Link.ACARS: 48e3}
_USUAL_AIRCRAFT = {Link.ADSB: 12, Link.ACARS: 4}
#: Noon on 1 January 2000, so that no one takes a simulated message for a real one.
START_TIME = (946_728_000, 0.0)


@dataclass(frozen=True)
class Sky:
    """The same arguments always give the same samples."""

    link: Link
    sample_rate: float
    duration_s: float
    aircraft: int
    takeover_s: float | None = None
    seed: int = 1

    @classmethod
    def usual(
        cls,
        link: Link,
        duration_s: float,
        sample_rate: float | None,
        aircraft: int | None,
        takeover_s: float | None,
        seed: int,
    ) -> "Sky":
        """With the link's usual rate and number of aircraft for those not given."""
        aircraft = _USUAL_AIRCRAFT[link] if aircraft is None else aircraft
        return cls(link, sample_rate or _USUAL_RATE[link], duration_s, aircraft, takeover_s, seed)

    def __post_init__(self) -> None:
        lowest, highest = _RATES[self.link]
        if not lowest <= self.sample_rate <= highest:
            raise SkyprintError(
                f"the {self.link} simulator runs at {lowest:,.0f} to {highest:,.0f} samples a "
                f"second, not {self.sample_rate:,.0f}"
            )
        if not 0 <= self.aircraft <= _MOST_AIRCRAFT:
            raise SkyprintError(f"a simulated sky holds 0 to {_MOST_AIRCRAFT} aircraft")
        if not self.duration_s > 0:
            raise SkyprintError("a simulated sky needs a duration above zero")
        if self.seed < 0:
            raise SkyprintError("the seed cannot be negative")

    @property
    def frequency_hz(self) -> float:
        return _FREQUENCY_HZ[self.link]

    def transmissions(self) -> Iterator[Transmission]:
        """Every burst that ends before the sky does."""
        scene = _SCENES[self.link](self.aircraft, self.seed, self.takeover_s)
        return itertools.takewhile(
            lambda sent: sent.time_s + sent.transmitter.duration_s(sent.frame) < self.duration_s,
            scene,
        )

    def samples(self) -> Iterator[Samples]:
        noise_dbfs = _NOISE_DBFS_PER_HZ[self.link] + 10 * math.log10(self.sample_rate)
        receiver = Receiver(self.sample_rate, noise_dbfs)
        return render(self.transmissions(), receiver, self.duration_s, self.seed)
