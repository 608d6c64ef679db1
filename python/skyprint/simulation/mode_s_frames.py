"""Builds the Mode S frames that a simulated aircraft sends."""

import math

from pyModeS.position import cprNL
from pyModeS.util import crc

_CALLSIGN_ALPHABET = "#ABCDEFGHIJKLMNOPQRSTUVWXYZ##### ###############0123456789######"
_AIRBORNE_CAPABILITY = 5


def _pack(*fields: tuple[int, int]) -> int:
    packed = 0
    for value, width in fields:
        packed = packed << width | value & ((1 << width) - 1)
    return packed


def with_parity(body: bytes, overlay: int = 0) -> bytes:
    """Appends the 24 parity bits, with an address or interrogator code laid over them."""
    return body + (crc((body + bytes(3)).hex()) ^ overlay).to_bytes(3)


def squitter(address: int, payload: int) -> bytes:
    """DF17 around a 56-bit payload."""
    fields = _pack((17, 5), (_AIRBORNE_CAPABILITY, 3), (address, 24), (payload, 56))
    return with_parity(fields.to_bytes(11))


def non_transponder_squitter(address: int, payload: int, control_field: int) -> bytes:
    """DF18, which ground relays use too."""
    fields = _pack((18, 5), (control_field, 3), (address, 24), (payload, 56))
    return with_parity(fields.to_bytes(11))


def all_call_reply(address: int, interrogator: int = 0) -> bytes:
    """DF11."""
    fields = _pack((11, 5), (_AIRBORNE_CAPABILITY, 3), (address, 24))
    return with_parity(fields.to_bytes(4), interrogator)


def reply(df: int, address: int, code: int, payload: int = 0) -> bytes:
    """DF0, 4, 5, 16, 20 or 21 around a 13-bit altitude or identity code."""
    body = _pack((df, 5), (0, 14), (code, 13)).to_bytes(4)
    return with_parity(body + payload.to_bytes(7) if df >= 16 else body, address)


def altitude_code(altitude_ft: float) -> int:
    """The 13-bit code in steps of 25 ft."""
    steps = round((altitude_ft + 1000) / 25)
    return _pack((steps >> 5, 6), (0, 1), (steps >> 4, 1), (1, 1), (steps, 4))


def identification(callsign: str) -> int:
    """The payload that names a flight."""
    letters = [(_CALLSIGN_ALPHABET.index(letter), 6) for letter in callsign.ljust(8)]
    return _pack((4, 5), (3, 3), *letters)


def position(lat_deg: float, lon_deg: float, altitude_ft: float, odd: bool) -> int:
    """The airborne position payload, in compact position reporting."""
    lat_zone = 360 / (60 - odd)
    lat_code = math.floor(2**17 * (lat_deg % lat_zone) / lat_zone + 0.5)
    coded_lat = lat_zone * (lat_code / 2**17 + lat_deg // lat_zone)
    lon_zone = 360 / max(cprNL(coded_lat) - odd, 1)
    lon_code = math.floor(2**17 * (lon_deg % lon_zone) / lon_zone + 0.5)
    code = altitude_code(altitude_ft)
    altitude = _pack((code >> 7, 6), (code, 6))
    return _pack((11, 5), (0, 3), (altitude, 12), (0, 1), (odd, 1), (lat_code, 17), (lon_code, 17))


def velocity(east_kt: float, north_kt: float, climb_fpm: float) -> int:
    """The ground velocity payload."""

    def signed(value: float, width: int) -> tuple[int, int]:
        return _pack((value < 0, 1), (round(abs(value)) + 1, width)), width + 1

    speeds = signed(east_kt, 10), signed(north_kt, 10)
    return _pack((19, 5), (1, 3), (1, 5), *speeds, (1, 1), signed(climb_fpm / 64, 9), (0, 10))
