"""A sky of aircraft on 1090 MHz, with a ground relay and an optional impostor."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from . import mode_s_frames as frames
from .channel import Transmission
from .transponder import Transponder, draw_sdr, draw_transponder

_STATION_DEG = (50.0, 8.5)
_WAVELENGTH_M = 0.275
_METRES_PER_NM = 1852.0
_TIS_B_NON_ICAO = 5


@dataclass(frozen=True)
class Flight:
    """An aircraft on a wide circle, so that it stays in range for any length of run."""

    address: int
    callsign: str
    transponder: Transponder
    snr_db: float
    altitude_ft: float
    speed_kt: float
    centre_nm: complex
    radius_nm: float
    start_angle: float

    def motion(self, time_s: float) -> tuple[complex, complex]:
        """Position in NM from the station and velocity in knots, as east + j north."""
        angle = self.start_angle + self.speed_kt / 3600 * time_s / self.radius_nm
        outward = complex(math.cos(angle), math.sin(angle))
        return self.centre_nm + self.radius_nm * outward, 1j * outward * self.speed_kt

    def doppler_hz(self, time_s: float) -> float:
        place, velocity = self.motion(time_s)
        receding_kt = (velocity * place.conjugate()).real / abs(place)
        return -receding_kt * _METRES_PER_NM / 3600 / _WAVELENGTH_M

    def position_payload(self, time_s: float, count: int) -> int:
        place, _ = self.motion(time_s)
        lat_deg = _STATION_DEG[0] + place.imag / 60
        lon_deg = _STATION_DEG[1] + place.real / 60 / math.cos(math.radians(lat_deg))
        return frames.position(lat_deg, lon_deg, self.altitude_ft, odd=count % 2 == 1)

    def velocity_payload(self, time_s: float) -> int:
        _, velocity = self.motion(time_s)
        return frames.velocity(velocity.real, velocity.imag, 0)


def draw_flight(rng: np.random.Generator) -> Flight:
    return Flight(
        address=int(rng.integers(0x300000, 0xADFFFF)),
        callsign=f"SIM{rng.integers(100, 1000)}",
        transponder=draw_transponder(rng),
        snr_db=rng.uniform(16, 30),
        altitude_ft=1000 * int(rng.integers(8, 41)),
        speed_kt=rng.uniform(280, 500),
        centre_nm=complex(*rng.uniform(-50, 50, 2)),
        radius_nm=rng.uniform(30, 60),
        start_angle=rng.uniform(0, 2 * math.pi),
    )


def adsb_scene(aircraft: int, seed: int, takeover_s: float | None) -> Iterator[Transmission]:
    """Endless traffic. From `takeover_s` an SDR continues the first aircraft's track.

    The impostor sends the frames that its victim would have sent, at the victim's level, so
    only the waveform gives it away.
    """
    rng = np.random.default_rng(seed)
    flights = [draw_flight(rng) for _ in range(aircraft)]
    sources = [_traffic(flight, rng) for flight in flights]
    sources.append(_relayed_traffic(draw_flight(rng), rng))
    sdr = draw_sdr(rng)
    if takeover_s is not None and flights:
        sources[0] = (
            replace(sent, transmitter=sdr, offset_hz=0, impostor=True)
            if sent.time_s >= takeover_s
            else sent
            for sent in sources[0]
        )
    return heapq.merge(*sources, key=lambda sent: sent.time_s)


def _traffic(flight: Flight, rng: np.random.Generator) -> Iterator[Transmission]:
    address, altitude = flight.address, frames.altitude_code(flight.altitude_ft)
    name = frames.identification(flight.callsign)
    schedule: list[tuple[float, Callable[[float, int], bytes]]] = [
        (0.5, lambda time_s, n: frames.squitter(address, flight.position_payload(time_s, n))),
        (0.5, lambda time_s, _: frames.squitter(address, flight.velocity_payload(time_s))),
        (5.0, lambda *_: frames.squitter(address, name)),
        (1.0, lambda *_: frames.all_call_reply(address)),
        (1.0, lambda _, n: frames.reply((0, 4, 4, 20)[n % 4], address, altitude)),
    ]
    return heapq.merge(
        *(_repeat(flight, f"{address:06X}", period_s, build, rng) for period_s, build in schedule),
        key=lambda sent: sent.time_s,
    )


def _relayed_traffic(target: Flight, rng: np.random.Generator) -> Iterator[Transmission]:
    def build(time_s: float, count: int) -> bytes:
        payload = target.position_payload(time_s, count)
        return frames.non_transponder_squitter(target.address, payload, _TIS_B_NON_ICAO)

    relayed = _repeat(target, f"~{target.address:06X}", 2.0, build, rng)
    return (replace(sent, offset_hz=0) for sent in relayed)


def _repeat(
    flight: Flight,
    identity: str,
    period_s: float,
    build: Callable[[float, int], bytes],
    rng: np.random.Generator,
) -> Iterator[Transmission]:
    time_s = 0.001 + rng.uniform(0, period_s)
    for count in itertools.count():
        snr_db = rng.normal(flight.snr_db, 1.0)
        frame = build(time_s, count)
        yield Transmission(
            time_s, frame, flight.transponder, snr_db, identity, flight.doppler_hz(time_s)
        )
        time_s += period_s * rng.uniform(0.8, 1.2)
