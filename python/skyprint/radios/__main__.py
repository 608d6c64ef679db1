"""The radio's process. It ends when the receiver's does, and not on their common signals."""

import os
import signal
import socket
import sys
from typing import NoReturn

import orjson

from .channel import Uplink
from .tuning import Tuning


def main(connection: str, ring: str, settings: str) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    uplink = Uplink(socket.socket(fileno=int(connection)), int(ring))
    tuning = Tuning(**orjson.loads(settings))
    try:
        if tuning.is_rtl_tcp:
            from .rtl_tcp import capture
        else:
            from ..blocks.soapy_capture import capture
        capture(tuning, uplink)
    except Exception as error:
        uplink.fail(getattr(error, "strerror", None) or str(error))
    finally:
        os._exit(0)


main(*sys.argv[1:])
