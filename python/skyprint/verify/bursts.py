"""A burst as the detector sees it, and what each kind of burst may be used for."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..fingerprinting.traits import FingerprintSpace
from ..links import Link

_ADDRESS_IN_THE_CLEAR = {11, 17, 18, 19}
_MOST_REPAIRED_BITS = {Link.ADSB: 2, Link.ACARS: 4}


class Use(IntEnum):
    """Each includes those before it."""

    #: The transmitter is not the identity's, or there is no identity.
    NONE = 0
    #: The waveform is distorted or mixed with another.
    PRESENCE = 1
    #: The address was laid over the parity, where one wrong bit makes it a neighbour's.
    SCORE = 2
    EVIDENCE = 3


@dataclass(frozen=True, slots=True)
class Burst:
    #: The keys of its message.
    fields: dict[str, Any]
    space: FingerprintSpace
    embedding: NDArray[np.float32]
    variance: NDArray[np.float32]

    @property
    def time_s(self) -> float:
        return float(self.fields["offset_s"])

    @property
    def track_key(self) -> tuple[object, ...]:
        """Fingerprints are compared only within one model and one receiver."""
        channel = self.fields.get("channel") if self.space.per_channel else None
        return self.space.model_id, self.fields.get("station"), channel, self.fields["identity"]

    @property
    def use(self) -> Use:
        return use_of(self.fields | {"link": self.space.link})


def use_of(fields: Mapping[str, Any]) -> Use:
    """What a burst with these keys may be used for."""
    if fields.get("sender") != "aircraft" or not fields.get("identity"):
        return Use.NONE
    link = fields["link"]
    deeply_repaired = (fields.get("corrected_bits") or 0) > _MOST_REPAIRED_BITS[link]
    if fields.get("clipped") or fields.get("overlapped") or deeply_repaired:
        return Use.PRESENCE
    if link == Link.ADSB and fields["df"] not in _ADDRESS_IN_THE_CLEAR:
        return Use.SCORE
    return Use.EVIDENCE
