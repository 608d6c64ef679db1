"""Aircraft and a ground station taking turns on one ACARS channel."""

import itertools
import string
from collections.abc import Iterator

import numpy as np

from .acars_frames import acars_frame
from .channel import Transmission
from .vhf_radio import BIT_RATE, draw_vhf_radio, draw_vhf_sdr

_REPORTS = (
    ("H1", "POSN50021E008342,FL{:03d},M52,27045"),
    ("5Z", "FUEL {:03d} ETA 1420 REQ GATE"),
    ("Q0", ""),
    ("80", "WX RQ EDDF EDDM {:03d}"),
)


def acars_scene(aircraft: int, seed: int, takeover_s: float | None) -> Iterator[Transmission]:
    """Endless traffic. From `takeover_s` an SDR sends under the first aircraft's tail.

    Messages follow one another within a second, where a real aircraft leaves minutes, so
    that a short run holds enough of them.
    """
    rng = np.random.default_rng(seed)
    letters = list(string.ascii_uppercase)
    tails = ["D-S" + "".join(rng.choice(letters, 3)) for _ in range(aircraft)]
    radios = [draw_vhf_radio(rng) for _ in tails]
    levels_dbhz = rng.uniform(58, 72, aircraft)
    dopplers_hz = rng.uniform(-90, 90, aircraft)
    ground, sdr = draw_vhf_radio(rng), draw_vhf_sdr(rng)

    time_s = 0.3
    for turn, index in enumerate(itertools.cycle(range(aircraft))):
        tail, block_id = tails[index], str(turn // aircraft % 10)
        label, report = _REPORTS[rng.integers(len(_REPORTS))]
        text = f"M{turn % 100:02d}ASM{index:04d}" + report.format(rng.integers(200, 400))
        frame = acars_frame(tail, label, block_id, text)
        impostor = index == 0 and takeover_s is not None and time_s >= takeover_s
        radio, doppler_hz = (sdr, 0.0) if impostor else (radios[index], dopplers_hz[index])
        level_dbhz = rng.normal(levels_dbhz[index], 1.0)
        yield Transmission(time_s, frame, radio, level_dbhz, tail, doppler_hz, impostor)
        time_s += 8 * len(frame) / BIT_RATE + rng.uniform(0.15, 0.3)

        if rng.random() < 0.3:
            frame = acars_frame(tail, "_\x7f", letters[turn % 26], ack=block_id)
            yield Transmission(time_s, frame, ground, 62.0, tail)
            time_s += 8 * len(frame) / BIT_RATE + rng.uniform(0.15, 0.3)
