"""Keeps a site and its part of a registry in step, while an operator may be editing that."""

import logging
import time

from ..errors import SkyprintError
from ..fingerprinting.traits import FingerprintSpace
from . import incidents
from .bursts import Event
from .events import Now
from .policy import Settings
from .registry import Registry, Setup, Shelf
from .roster import Identity
from .site import Site

_log = logging.getLogger("skyprint")

# New enrolments and alerts are written at once. What only refines them waits, to spare an SD card.
_REFINEMENT_PERIOD_S = 60.0
_RUNNING_PATIENCE_S = 0.05
_COMPLAINT_PERIOD_S = 600.0


class Keeper:
    def __init__(
        self, registry: Registry, setup: Setup, space: FingerprintSpace, settings: Settings
    ) -> None:
        self._registry, self._setup = registry, setup
        registry.set_patience()
        with registry.transaction(write=False):
            shelf = registry.shelf_of(setup)
            identities = registry.identities(shelf) if shelf else []
            self._last_edit = registry.last_edit()
            others = [
                s for s in registry.shelves() if s.setup.link == setup.link and registry.count(s)
            ]
        if shelf and not shelf.fits(space):
            raise registry.damage()
        if others and not shelf:
            _log.warning(
                "%s holds fingerprints of another set-up (%s), which are kept apart from those of "
                "this one (%s)",
                *(registry.path, others[0].setup, setup),
            )
        stored = (shelf.response, shelf.drift) if shelf else (None, None)
        self.site = Site(space, settings, identities, *stored)
        self._stored_s = time.monotonic()
        self._failing_since_s: float | None = None
        self._complained_s = -_COMPLAINT_PERIOD_S

    def synchronise(self, now: Now) -> list[Event]:
        """A busy or full registry does not stop the receiver: what is unwritten waits."""
        roster, clock_s = self.site.roster, time.monotonic()
        is_due = roster.has_news or clock_s - self._stored_s >= _REFINEMENT_PERIOD_S
        raised: list[Event] = []
        self._registry.set_patience(_RUNNING_PATIENCE_S)
        try:
            self._exchange(is_due, now, raised)
            self._failing_since_s = None
        except SkyprintError as error:
            self._failing_since_s = self._failing_since_s or clock_s
            is_lasting = clock_s - self._failing_since_s > 10
            if is_lasting and clock_s - self._complained_s > _COMPLAINT_PERIOD_S:
                self._complained_s = clock_s
                _log.warning("%s; fingerprints wait in memory until it can be written", error)
        return raised

    def store(self) -> None:
        self._registry.set_patience()
        self._exchange(True, None, [])

    def _exchange(self, is_due: bool, now: Now | None, raised: list[Event]) -> None:
        registry, site, roster = self._registry, self.site, self.site.roster
        writes = is_due and bool(roster.changed) and not site.settings.frozen
        with registry.transaction(writes):
            last_edit = registry.last_edit()
            if last_edit != self._last_edit and (shelf := registry.shelf_of(self._setup)):
                for name in registry.edited_since(shelf, self._last_edit):
                    raised += self._take_edit(name, registry.identities(shelf, name), now)
            self._last_edit = last_edit
            if writes:
                self._write(registry.put_shelf(self._setup, site.response.sums, site.drift))
        if writes:
            roster.changed.clear()
            roster.has_news, self._stored_s = False, time.monotonic()

    def _write(self, shelf: Shelf) -> None:
        for name in self.site.roster.changed:
            if identity := self.site.roster.identities.get(name):
                self._registry.put(shelf, identity)
            else:
                self._registry.delete(shelf, name)

    def _take_edit(self, name: str, edited: list[Identity], now: Now | None) -> list[Event]:
        """The operator's word stands over whatever this run has learnt of the identity."""
        roster = self.site.roster
        track = roster.tracks.pop(name, None) or roster.newcomers.pop(name, None)
        roster.forget(name)
        for identity in edited:
            # Its visit goes on, though its track starts again.
            identity.visits -= track is not None and identity.visits > 0
            roster.keep(identity)
        roster.changed.pop(name, None)
        if track is None or now is None:
            return []
        return incidents.close(track, now, f"The operator has changed the record of {name}.")
