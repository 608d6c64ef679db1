"""What is sent on an ACARS channel: aircraft, and a ground station that answers them."""

import itertools
import math
import string
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .acars_frames import acars_frame
from .channel import Transmission
from .emitter import Emitter, draw_emitter
from .vhf_radio import BIT_RATE, VhfRadio, draw_vhf_radio
from .wobble import draw_wobble

_REPORTS = (
    ("H1", "POSN50021E008342,FL{:03d},M52,27045"),
    ("5Z", "FUEL {:03d} ETA 1420 REQ GATE"),
    ("Q0", ""),
    ("80", "WX RQ EDDF EDDM {:03d}"),
)
_DOPPLER_HZ = 65.0
# The gap between messages has room for a pre-key this long. Every seed's sky depends on the digits.
_ROOM_FOR_PREKEY_MS = 89.04126818875


def downlink(rng: np.random.Generator, tail: str, count: int) -> bytes:
    label, report = _REPORTS[rng.integers(len(_REPORTS))]
    flight = sum(tail.encode()) % 10_000
    text = f"M{count % 100:02d}ASM{flight:04d}" + report.format(rng.integers(200, 400))
    return acars_frame(tail, label, str(count % 10), text)


def acars_traffic(
    rng: np.random.Generator,
    tail: str,
    emitter: Emitter,
    start_s: float = 0.0,
    end_s: float = math.inf,
    mean_gap_s: float = 150.0,
) -> Iterator[Transmission]:
    """One aircraft's messages, minutes apart as they are on the air."""
    doppler_hz = draw_wobble(rng, _DOPPLER_HZ, 1200, 6000)
    own = np.random.default_rng(rng.integers(2**63))

    def messages() -> Iterator[Transmission]:
        time_s = start_s + 0.3 + own.uniform(0, min(mean_gap_s, 50))
        for count in itertools.count():
            if time_s >= end_s:
                return
            yield emitter.send(time_s, downlink(own, tail, count), tail, doppler_hz.at(time_s))
            time_s += 1.0 + own.exponential(mean_gap_s)

    return messages()


def in_turn(
    rng: np.random.Generator, speakers: Sequence[Iterator[Transmission]]
) -> Iterator[Transmission]:
    """The speakers' messages one after another, with the ground's answers between them.

    They follow within a second, so that a short run holds enough of them. The drift and the
    paths are those of the minutes that would really pass.
    """
    ground = draw_emitter(rng, draw_vhf_radio(rng), "ground", 62.0)
    time_s = 0.3
    for turn, speaker in enumerate(itertools.cycle(speakers)):
        sent = next(speaker)
        assert isinstance(sent.transmitter, VhfRadio)
        time_s += max(sent.transmitter.prekey_ms - _ROOM_FOR_PREKEY_MS, 0) / 1e3
        sent = replace(sent, time_s=time_s)
        yield sent
        time_s += 8 * len(sent.frame) / BIT_RATE + rng.uniform(0.15, 0.3)
        if rng.random() < 0.3:
            block_id = string.ascii_uppercase[turn % 26]
            frame = acars_frame(
                sent.identity, "_\x7f", block_id, ack=str(turn // len(speakers) % 10)
            )
            yield ground.send(time_s, frame, sent.identity)
            time_s += 8 * len(frame) / BIT_RATE + rng.uniform(0.15, 0.3)
