"""Alerts that have not been delivered yet."""

import itertools
import logging
import os
import time
from pathlib import Path
from typing import NamedTuple

from ..errors import SkyprintError
from .formats import URGENT_KINDS

MOST_ALERTS = 10_000
_log = logging.getLogger("skyprint")


class Alert(NamedTuple):
    name: str
    kind: str
    data: bytes


class Spool:
    """Holds each alert until it is confirmed. With a folder, that outlasts the process.

    When it is full the oldest goes, and is counted.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.lost = 0
        self._alerts: dict[str, Alert] = {}
        self._unsent: dict[str, Alert] = {}
        self._serial = itertools.count()
        if folder:
            self._load(folder)

    def __len__(self) -> int:
        return len(self._alerts)

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def add(self, kind: str, data: bytes) -> None:
        if len(self) >= MOST_ALERTS:
            if not self.lost:
                _log.warning("over %d alerts are undelivered, so the oldest go", MOST_ALERTS)
            self.lost += 1
            self.confirm(next(iter(self._alerts.values())))
        alert = Alert(f"{time.time_ns():020}-{next(self._serial)}.{kind}", kind, data)
        self._alerts[alert.name] = self._unsent[alert.name] = alert
        if self.folder:
            _store(self.folder, alert)

    def take(self, most: int) -> list[Alert]:
        return [self._unsent.pop(name) for name in list(itertools.islice(self._unsent, most))]

    def confirm(self, alert: Alert) -> None:
        self._unsent.pop(alert.name, None)
        if self._alerts.pop(alert.name, None) and self.folder:
            try:
                (self.folder / alert.name).unlink(missing_ok=True)
            except OSError as error:
                _log.warning("cannot clear %s: %s", error.filename, error.strerror)

    def rewind(self) -> None:
        """What was sent and never confirmed is to be sent again."""
        self._unsent = dict(self._alerts)

    def _load(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path in sorted(folder.iterdir()):
                if path.suffix[1:] in URGENT_KINDS:
                    self._alerts[path.name] = Alert(path.name, path.suffix[1:], path.read_bytes())
        except OSError as error:
            raise SkyprintError(f"cannot keep alerts in {folder}: {error.strerror}") from error
        self.rewind()


def _store(folder: Path, alert: Alert) -> None:
    # A full disk must not stop the alert, which is still in memory.
    try:
        with (unfinished := folder / f"{alert.name}.part").open("wb") as file:
            file.write(alert.data)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(folder / alert.name)
    except OSError as error:
        _log.warning("cannot keep an alert in %s: %s", folder, error.strerror)
