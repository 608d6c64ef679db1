"""A dongle on another host, behind rtl_tcp."""

import os
import socket
import struct
import threading
from enum import IntEnum

import numpy as np

from ..errors import SkyprintError
from .channel import Opened, Uplink
from .tuning import AUTOMATIC, MODELS, RTL_TCP, Tuning, gain_stages

_ANSWER_WITHIN_S = 5.0
_MAGIC, _GREETING_BYTES = b"RTL0", 12
_READ_BYTES = (1 << 15, 1 << 18)
_RATES = ((225_001, 300_000), (900_001, 3_200_000))
_MOST_GAIN_DB = 50
# The widest of the tuners that such dongles have.
_HIGHEST_HZ = 2.2e9


class _Set(IntEnum):
    FREQUENCY = 1
    SAMPLE_RATE = 2
    MANUAL_GAIN = 3
    GAIN = 4
    PPM = 5
    DIGITAL_AGC = 8
    BIAS_TEE = 14


def capture(tuning: Tuning, uplink: Uplink) -> None:
    address = tuning.server()
    rate = round(tuning.sample_rate or tuning.least_rate)
    gain = tuning.gain or MODELS["rtlsdr"].gains[tuning.link]
    commands = commands_for(tuning, rate, gain)
    with socket.create_connection(address, _ANSWER_WITHIN_S) as server:
        await_greeting(server)
        server.sendall(commands)
        uplink.announce(Opened(tuning.device, f"{RTL_TCP}{address}", rate, gain))
        threading.Thread(target=_exit_on_hang_up, args=(uplink,)).start()
        server.settimeout(None)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _READ_BYTES[0])
        _stream(server, uplink)
    raise SkyprintError("the server hung up")


def await_greeting(server: socket.socket) -> None:
    greeting, silence = b"", "it hung up at once: is rtl_tcp running behind that port?"
    try:
        while len(greeting) < _GREETING_BYTES and (
            more := server.recv(_GREETING_BYTES - len(greeting))
        ):
            greeting += more
    except TimeoutError:
        silence = "no answer: rtl_tcp serves one program at a time"
    if not greeting:
        raise SkyprintError(silence)
    if not _MAGIC.startswith(greeting[: len(_MAGIC)]):
        raise SkyprintError("that is not an rtl_tcp server")
    if len(greeting) < _GREETING_BYTES:
        raise SkyprintError(f"its header broke off after {len(greeting)} bytes")


def _exit_on_hang_up(uplink: Uplink) -> None:
    uplink.wait_for_hang_up()
    os._exit(0)


def commands_for(tuning: Tuning, rate: int, gain: str) -> bytes:
    if not any(lowest <= rate <= highest for lowest, highest in _RATES):
        raise SkyprintError(f"an RTL-SDR runs at 225 to 300 kS/s or 0.9 to 3.2 MS/s, not {rate}")
    if tuning.frequency_hz > _HIGHEST_HZ:
        raise SkyprintError(f"it cannot tune to {tuning.frequency_hz / 1e6:g} MHz")
    values = {
        _Set.SAMPLE_RATE: rate,
        _Set.PPM: round(tuning.ppm),
        _Set.FREQUENCY: round(tuning.frequency_to_ask(round(tuning.ppm))),
        _Set.DIGITAL_AGC: 0,
        _Set.MANUAL_GAIN: gain != AUTOMATIC,
    }
    if gain != AUTOMATIC:
        decibels = gain_stages(gain).get("", -1)
        if not 0 <= decibels <= _MOST_GAIN_DB:
            raise SkyprintError(f"its gain is auto or 0 to {_MOST_GAIN_DB} dB, not {gain}")
        values[_Set.GAIN] = round(10 * decibels)
    if tuning.bias_tee:
        values[_Set.BIAS_TEE] = 1
    return b"".join(struct.pack(">BI", what, value % 2**32) for what, value in values.items())


def _stream(server: socket.socket, uplink: Uplink) -> None:
    received = np.empty(_READ_BYTES[1], np.uint8)
    values = np.empty(len(received), np.float32)
    left_over = 0
    while count := server.recv_into(received[left_over:].data):
        count += left_over
        left_over = count % 2
        whole = values[: count - left_over]
        np.multiply(received[: len(whole)], np.float32(1 / 127.5), out=whole)
        whole -= 1
        received[0] = received[count - 1]
        if len(whole):
            uplink.deliver(whole.view(np.complex64))
