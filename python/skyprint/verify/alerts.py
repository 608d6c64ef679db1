"""Words an alert: which measurements differ, in the units of a radio engineer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..fingerprinting.traits import Trait
from .bursts import Burst
from .references import Row
from .tracks import Track

_MOST_TRAITS_NAMED = 3
_NOTEWORTHY_SIGMAS = 3.0


def changed_alert(track: Track, burst: Burst, unsteadiness: NDArray[np.float64]) -> dict[str, Any]:
    values = np.array([suspect.embedding for suspect in track.suspects])
    weights = 1 / (np.array([suspect.variance for suspect in track.suspects]) + unsteadiness)
    weight = weights.sum(axis=0) + 1e-30
    now = (values * weights).sum(axis=0) / weight
    enrolled = track.reference[Row.MEAN]
    sigmas = abs(now - enrolled) / np.sqrt(
        1 / weight + unsteadiness + track.reference[Row.UNCERTAINTY]
    )
    first, *others = np.argsort(-sigmas)[:_MOST_TRAITS_NAMED]
    named = [first, *(i for i in others if sigmas[i] >= _NOTEWORTHY_SIGMAS)]
    differences = "; ".join(_difference(burst.space.traits[i], now[i], enrolled[i]) for i in named)

    fields = burst.fields
    identity = fields["identity"]
    if track.confirmed_this_visit:
        severity, event = "alarm", f"Another transmitter now sends as {identity}"
    else:
        severity, event = "notice", f"{identity} is back on another transmitter, perhaps its spare"
    return {
        "type": "alert",
        "link": burst.space.link,
        "offset_s": burst.time_s,
        "rx_time": fields.get("rx_time"),
        "station": fields.get("station"),
        "kind": "changed",
        "severity": severity,
        "identities": [identity],
        "reason": f"{event}: {differences}.",
    }


def _difference(trait: Trait, now: float, enrolled: float) -> str:
    decimals = max(0, int(np.ceil(-np.log10(trait.burst))))

    def reading(entry: float) -> str:
        return f"{round(trait.typical + entry * trait.population, decimals) + 0:.{decimals}f}"

    return f"{trait.label} is {reading(now)} {trait.unit}, was {reading(enrolled)}"
