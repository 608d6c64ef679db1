"""What an operator does with a registry: look, trust, forget, export and import."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from typing import Any, TextIO

import numpy as np

from ..errors import SkyprintError
from ..fingerprinting.traits import FingerprintSpace, space_named
from ..links import Link
from .policy import Settings, policy_for
from .priors import Array
from .registry import VERSION, Registry, Setup, Shelf, is_sound
from .roster import MOST_IDENTITIES, Identity
from .states import Stored

_FORMAT = "gr-skyprint registry"
_LONGEST_LINE = 1 << 20
_TYPES: dict[str, Any] = {
    "name": str,
    "last_alert": str,
    "first_heard": float | None,
    "last_heard": float | None,
    "established": bool,
    **dict.fromkeys(("last_used", "visits", "bursts", "sample_rate", "channel"), int),
    **dict.fromkeys(("link", "model_id", "station", "radio"), str),
}


def space_of(shelf: Shelf) -> FingerprintSpace:
    return space_named(shelf.setup.model_id, shelf.setup.link, (1.0,) * shelf.size)


def select(
    registry: Registry, names: Iterable[str] | None, setup: int | None
) -> list[tuple[Shelf, Identity]]:
    """The records of these identities, or of all. Call it inside a transaction."""
    shelves = [shelf for shelf in registry.shelves() if setup in (None, shelf.id)]
    if setup is not None and not shelves:
        raise SkyprintError(f"{registry.path} has no set-up {setup}")
    if names is None:
        return [(shelf, each) for shelf in shelves for each in registry.identities(shelf)]
    selected = []
    for name in names:
        spellings = dict.fromkeys([name, name.upper()])
        found = [
            (s, each) for n in spellings for s in shelves for each in registry.identities(s, n)
        ]
        if not found:
            raise SkyprintError(f"{name} is not in {registry.path}")
        selected += found
    return selected


def trust(registry: Registry, name: str, setup: int | None, replace: bool) -> list[Shelf]:
    """Enrols the transmitter behind the identity's last alert, beside the others or instead."""
    with registry.transaction(write=True):
        waiting = [
            (shelf, identity, identity.candidate)
            for shelf, identity in select(registry, [name], setup)
            if identity.candidate is not None
        ]
        if not waiting:
            raise SkyprintError(f"no other transmitter has been heard as {name}")
        if len(waiting) > 1:
            numbers = " or ".join(str(shelf.id) for shelf, _, _ in waiting)
            raise SkyprintError(
                f"{name} has one waiting in several set-ups: give --setup {numbers}"
            )
        for shelf, identity, candidate in waiting:
            most = policy_for(Link(shelf.setup.link), Settings()).most_templates
            if len(identity.templates) >= most and not replace:
                raise SkyprintError(f"{name} has {most} transmitters: --replace drops them")
            identity.templates = [*([] if replace else identity.templates), candidate]
            identity.last_used = len(identity.templates) - 1
            identity.candidate, identity.established = None, True
            registry.put(shelf, identity)
            registry.note_edit(shelf, identity.name)
    return [shelf for shelf, _, _ in waiting]


def forget(registry: Registry, names: Iterable[str] | None, setup: int | None) -> int:
    with registry.transaction(write=True):
        selected = select(registry, names, setup)
        for shelf, identity in selected:
            registry.delete(shelf, identity.name)
            registry.note_edit(shelf, identity.name)
    return len(selected)


def exported(registry: Registry) -> Iterator[str]:
    """JSON lines: a heading, then each set-up followed by its identities."""
    with registry.transaction(write=False):
        shelves = [(shelf, registry.identities(shelf)) for shelf in registry.shelves()]
    encode = json.JSONEncoder(separators=(",", ":"), default=np.ndarray.tolist).encode
    count = sum(len(identities) for _, identities in shelves)
    yield encode({"format": _FORMAT, "version": VERSION, "identities": count}) + "\n"
    for shelf, identities in shelves:
        site = {"response": shelf.response, "drift": shelf.drift}
        yield encode({"setup": asdict(shelf.setup)} | site) + "\n"
        for identity in identities:
            yield (
                encode({each.name: getattr(identity, each.name) for each in fields(identity)})
                + "\n"
            )


def import_from(registry: Registry, file: TextIO, replace: bool) -> tuple[int, int]:
    """All of an export or none of it. Returns how many identities were taken, and how many left."""
    lines = (line for line in iter(lambda: file.readline(_LONGEST_LINE), "") if line.strip())
    taken = left = 0
    try:
        heading = json.loads(next(lines, "{}"))
        if heading["format"] != _FORMAT:
            raise ValueError("its first line names another format")
        if heading["version"] > VERSION:
            raise SkyprintError(f"{file.name} is from a later release: upgrade")
        with registry.transaction(write=True):
            shelf = None
            for record in map(json.loads, lines):
                if "setup" in record:
                    shelf = _shelf_for(registry, record)
                    continue
                if shelf is None:
                    raise ValueError("an identity comes before any set-up")
                identity = _identity_of(record, shelf)
                if not replace and registry.identities(shelf, identity.name):
                    left += 1
                    continue
                registry.put(shelf, identity)
                registry.note_edit(shelf, identity.name)
                taken += 1
            if taken + left != heading["identities"]:
                raise ValueError(
                    f"it holds {taken + left} of its {heading['identities']} identities"
                )
            if any(registry.count(each) > MOST_IDENTITIES for each in registry.shelves()):
                raise SkyprintError(f"a set-up holds up to {MOST_IDENTITIES:,} identities")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SkyprintError(f"{file.name} is not a whole registry export: {cause}") from error
    return taken, left


def _typed(record: dict[str, Any]) -> dict[str, Any]:
    for key in record.keys() & _TYPES.keys():
        if not isinstance(record[key], _TYPES[key]):
            raise ValueError(f"{key} is of the wrong type")
    return record


def _shelf_for(registry: Registry, record: dict[str, Any]) -> Shelf:
    setup = Setup(**_typed(dict(record["setup"])))
    response, drift = (np.array(record[key], float).ravel() for key in ("response", "drift"))
    shelf = registry.shelf_of(setup) or registry.put_shelf(setup, response, drift)
    if not shelf.fits(space_of(shelf)) or len(drift) != shelf.size:
        raise ValueError(f"the set-up {setup} has the wrong number of traits")
    return shelf


def _identity_of(record: dict[str, Any], shelf: Shelf) -> Identity:
    def template(rows: object) -> Array:
        return np.array(rows, float).reshape(len(Stored), shelf.size)

    identity = Identity(**_typed(record))
    identity.templates = [template(rows) for rows in record["templates"]]
    identity.candidate = None if record["candidate"] is None else template(record["candidate"])
    if not is_sound(identity):
        raise ValueError(f"the fingerprint of {identity.name} is impossible")
    return identity
