"""Output to a file, which is added to and never replaced, or to standard output."""

import math
import os
import sys
from io import FileIO

from ..errors import SkyprintError
from .outbox import Parcel
from .transport import POLL_S, Delivery, Feed, QueuedTransport, Transport


class File(Transport):
    """Loses nothing, and keeps the flowgraph waiting. Nothing stays buffered after `write`."""

    def __init__(self, path: str, feed: Feed) -> None:
        self.name = "standard output" if path == "-" else path
        self._heading = feed.heading
        try:
            self._file = None if path == "-" else FileIO(path, "a")
        except OSError as error:
            raise self._failure(error) from error

    def write(self, parcel: Parcel) -> None:
        data, self._heading = self._heading + b"".join(parcel.items), b""
        try:
            if self._file is None and sys.stdout is not sys.__stdout__ and data.isascii():
                # A progress bar or a notebook stands in for it.
                print(data.decode(), end="", flush=True)
                return
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._file.fileno() if self._file else 1, rest) :]
        except OSError as error:
            raise self._failure(error) from error

    def delivery(self) -> Delivery:
        return Delivery(connections=1)

    def _failure(self, error: OSError) -> SkyprintError:
        return SkyprintError(f"cannot write to {self.name}: {error.strerror}")


class QueuedFile(QueuedTransport):
    """For a radio, which a stuck pipe or a slow card must not hold up. A failure ends the run."""

    def __init__(self, path: str, feed: Feed) -> None:
        self._file = File(path, feed)
        self._failure: SkyprintError | None = None
        super().__init__(self._file.name, feed)

    def write(self, parcel: Parcel) -> None:
        if self._failure:
            raise self._failure
        super().write(parcel)

    def close(self, within_s: float = math.inf) -> None:
        if self._failure:
            raise self._failure
        super().close(within_s)

    def _connect_and_send(self) -> None:
        self._connected()
        while not self._closed.is_set():
            messages, alerts = self._outbox.take(POLL_S)
            if items := messages.items + [alert.data for alert in alerts]:
                try:
                    self._file.write(Parcel(items, []))
                except SkyprintError as error:
                    self._failure = error
                    self._closed.set()
                    return
            for alert in alerts:
                self._outbox.confirm(alert)
            self._outbox.sent()
