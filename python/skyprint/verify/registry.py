"""The SQLite file in which fingerprints outlive a run."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import numpy as np

from ..errors import SkyprintError
from ..fingerprinting.traits import FingerprintSpace
from .priors import Array
from .roster import Identity
from .states import Stored

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SKYP")
_PATIENCE_S = 5.0
_KEPT_EDITS = 200_000
_VARIANCES = [Stored.UNCERTAINTY, Stored.SCATTER, Stored.ANCHOR_UNCERTAINTY]

_SCHEMA = (
    """CREATE TABLE setups (
        id INTEGER PRIMARY KEY, link TEXT NOT NULL, model_id TEXT NOT NULL, station TEXT NOT NULL,
        radio TEXT NOT NULL, sample_rate INTEGER NOT NULL, channel INTEGER NOT NULL,
        size INTEGER NOT NULL, response BLOB NOT NULL, drift BLOB NOT NULL,
        UNIQUE (link, model_id, station, radio, sample_rate, channel))""",
    """CREATE TABLE identities (
        setup INTEGER NOT NULL REFERENCES setups, name TEXT NOT NULL, templates BLOB NOT NULL,
        candidate BLOB, last_alert TEXT NOT NULL, last_used INTEGER NOT NULL,
        visits INTEGER NOT NULL, bursts INTEGER NOT NULL, first_heard REAL, last_heard REAL,
        established INTEGER NOT NULL, UNIQUE (setup, name))""",
    # What an operator has changed, for the receivers that are running meanwhile.
    """CREATE TABLE edits (
        id INTEGER PRIMARY KEY AUTOINCREMENT, setup INTEGER NOT NULL, name TEXT NOT NULL)""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_COLUMNS = [column.name for column in fields(Identity)]


def default_path() -> Path:
    """A radio's registry. A service keeps it in its state directory."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    return Path(os.environ.get("STATE_DIRECTORY") or Path(data) / "skyprint") / "registry.sqlite"


@dataclass(frozen=True)
class Setup:
    """Fingerprints are compared only where all of these agree."""

    link: str
    model_id: str
    station: str
    radio: str
    sample_rate: int
    #: Of audio. -1 for IQ.
    channel: int

    def __str__(self) -> str:
        parts = (
            self.model_id,
            self.station and f"station {self.station}",
            self.radio,
            f"{self.sample_rate} S/s",
            f"channel {self.channel}" if self.channel >= 0 else "",
        )
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Shelf:
    """One set-up's part of a registry."""

    id: int
    setup: Setup
    #: The number of traits.
    size: int
    response: Array
    drift: Array

    def fits(self, space: FingerprintSpace) -> bool:
        traits, gauges = len(space.traits), len(space.gauges)
        sizes = (self.size, np.size(self.drift), np.size(self.response))
        return sizes == (traits, traits, (gauges + 1) * (gauges + traits))


def is_sound(identity: Identity) -> bool:
    """Whether a stored record is one that the detector could have made."""
    candidates = [] if identity.candidate is None else [identity.candidate]
    return 0 <= identity.last_used < max(len(identity.templates), 1) and all(
        abs(template).max() < 1e6 and template[_VARIANCES].min() > 0
        for template in identity.templates + candidates
    )


class Registry:
    """Every change is one transaction, so a crash leaves the state before it or the one after."""

    def __init__(self, path: Path | str, create: bool = True, read_only: bool = False) -> None:
        self.path = Path(path).expanduser()
        if self.path.is_dir():
            raise SkyprintError(f"the registry {self.path} is a folder: name a file")
        if create and not read_only:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.exists():
            raise SkyprintError(f"there is no registry at {self.path}")
        with self._explained():
            # A reader opens it for writing if it can, to undo what a crashed writer left half done.
            self._db = sqlite3.connect(
                self.path, _PATIENCE_S, isolation_level=None, check_same_thread=False
            )
            self._db.execute(f"PRAGMA query_only = {read_only}")
        with self.transaction(write=not read_only):
            self._check_format(read_only)

    def _check_format(self, read_only: bool) -> None:
        application, version, tables = (
            self._db.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if not (application or tables):
            if read_only:
                raise SkyprintError(f"the registry {self.path} is empty")
            for statement in _SCHEMA:
                self._db.execute(statement)
        elif application != _APPLICATION_ID:
            raise SkyprintError(f"{self.path} is another program's database, not a registry")
        elif version > VERSION:
            raise SkyprintError(f"the registry {self.path} is from a later release: upgrade")
        elif not read_only:
            # Only a write shows that the file and its folder can be written to.
            self._db.execute(f"PRAGMA user_version = {VERSION}")

    def close(self) -> None:
        self._db.close()

    def set_patience(self, seconds: float = _PATIENCE_S) -> None:
        """How long to wait while another process holds the file."""
        self._db.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SkyprintError(f"the registry {self.path}: {error}") from error

    @contextmanager
    def transaction(self, write: bool) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    # The rest are for use inside a transaction.

    def shelves(self) -> list[Shelf]:
        return [
            Shelf(number, Setup(*setup), size, self._floats(response), self._floats(drift))
            for number, *setup, size, response, drift in self._db.execute("SELECT * FROM setups")
        ]

    def shelf_of(self, setup: Setup) -> Shelf | None:
        return next((shelf for shelf in self.shelves() if shelf.setup == setup), None)

    def put_shelf(self, setup: Setup, response: Array, drift: Array) -> Shelf:
        self._db.execute(
            """INSERT INTO setups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET response = excluded.response, drift = excluded.drift""",
            (*astuple(setup), len(drift), _blob(response), _blob(drift)),
        )
        shelf = self.shelf_of(setup)
        assert shelf
        return shelf

    def count(self, shelf: Shelf) -> int:
        query = "SELECT count(*) FROM identities WHERE setup = ?"
        return self._db.execute(query, (shelf.id,)).fetchone()[0]

    def identities(self, shelf: Shelf, name: str | None = None) -> list[Identity]:
        """In the order of their enrolment."""
        query = f"SELECT {', '.join(_COLUMNS)} FROM identities WHERE setup = ?"
        if name is None:
            rows = self._db.execute(query + " ORDER BY rowid", (shelf.id,))
        else:
            rows = self._db.execute(query + " AND name = ?", (shelf.id, name))
        found = [Identity(*row) for row in rows]
        for identity, templates, candidate in [(i, i.templates, i.candidate) for i in found]:
            identity.templates = self._templates(templates, shelf.size)
            identity.candidate = next(iter(self._templates(candidate, shelf.size)), None)
            identity.established = bool(identity.established)
        if not all(map(is_sound, found)):
            raise self.damage()
        return found

    def put(self, shelf: Shelf, identity: Identity) -> None:
        row = {name: getattr(identity, name) for name in _COLUMNS}
        row |= {
            "templates": _blob(np.array(identity.templates)),
            "candidate": _blob(identity.candidate),
        }
        self._db.execute(
            f"""INSERT INTO identities (setup, {", ".join(row)}) VALUES (?{", ?" * len(row)})
            ON CONFLICT DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in row)}""",
            (shelf.id, *row.values()),
        )

    def delete(self, shelf: Shelf, name: str) -> None:
        self._db.execute("DELETE FROM identities WHERE setup = ? AND name = ?", (shelf.id, name))

    def note_edit(self, shelf: Shelf, name: str) -> None:
        added = self._db.execute("INSERT INTO edits VALUES (NULL, ?, ?)", (shelf.id, name))
        self._db.execute("DELETE FROM edits WHERE id <= ? - ?", (added.lastrowid, _KEPT_EDITS))

    def last_edit(self) -> int:
        return self._db.execute("SELECT coalesce(max(id), 0) FROM edits").fetchone()[0]

    def edited_since(self, shelf: Shelf, edit: int) -> list[str]:
        query = "SELECT DISTINCT name FROM edits WHERE setup = ? AND id > ?"
        return [name for (name,) in self._db.execute(query, (shelf.id, edit))]

    def _floats(self, blob: object, multiple: int = 1) -> Array:
        if isinstance(blob, bytes) and len(blob) % (8 * multiple) == 0:
            values = np.frombuffer(blob, "<f8").astype(float)
            if np.isfinite(values).all():
                return values
        raise self.damage()

    def damage(self) -> SkyprintError:
        return SkyprintError(
            f"the registry {self.path} is damaged: restore it, or import an export"
        )

    def _templates(self, blob: object, size: int) -> list[Array]:
        return list(self._floats(blob or b"", len(Stored) * size).reshape(-1, len(Stored), size))


def _blob(values: Array | None) -> bytes | None:
    return None if values is None else values.astype("<f8").tobytes()
