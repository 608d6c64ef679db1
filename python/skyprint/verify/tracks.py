"""One identity's history, and the sequential test that turns its scores into a status."""

from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import StrEnum

from ..links import Link
from .bursts import Burst
from .references import Reference


class Status(StrEnum):
    UNVERIFIED = "unverified"
    LEARNING = "learning"
    CONSISTENT = "consistent"
    ROGUE = "rogue"


@dataclass(frozen=True)
class Policy:
    enrolment_bursts: int
    #: A silence longer than this starts a new visit.
    visit_gap_s: float
    #: One burst moves the evidence up, or down, by no more than these. Bursts seconds apart
    #: share their flaws, so none may decide alone.
    most_against: float
    most_for: float
    alert_evidence: float


POLICIES = {
    Link.ADSB: Policy(8, 600, most_against=5, most_for=2, alert_evidence=28),
    Link.ACARS: Policy(3, 3600, most_against=8, most_for=5, alert_evidence=12),
}


@dataclass(slots=True)
class Track:
    policy: Policy
    reference: Reference
    heard_s: float
    learnt_s: float = 0.0
    visit: int = 1
    clean_bursts: int = 0
    status: Status = Status.UNVERIFIED
    #: A cumulative sum of scores against the identity, never below zero (Page's test).
    evidence: float = 0.0
    confirmed_this_visit: bool = False
    suspects: deque[Burst] = field(default_factory=lambda: deque(maxlen=8))

    @property
    def is_enrolled(self) -> bool:
        return self.clean_bursts >= self.policy.enrolment_bursts

    def hear(self, time_s: float) -> None:
        if time_s - self.heard_s > self.policy.visit_gap_s:
            self.visit += 1
            self.confirmed_this_visit = False
            self._clear_suspicion()
        self.heard_s = time_s

    def enrol(self) -> None:
        self.clean_bursts += 1
        self.status = Status.LEARNING
        self.confirmed_this_visit = True

    def weigh(self, burst: Burst, score: float) -> bool:
        """Takes the score of a clean burst. Returns whether that makes the identity rogue."""
        policy = self.policy
        step = min(max(-score, -policy.most_for), policy.most_against)
        self.evidence = min(self.evidence + step, 1.5 * policy.alert_evidence)
        if score < 0:
            self.suspects.append(burst)
        if self.evidence <= 0:
            self._clear_suspicion()
            self.confirmed_this_visit = True
        if self.status == Status.ROGUE:
            return False
        turns_rogue = self.evidence >= policy.alert_evidence
        self.status = Status.ROGUE if turns_rogue else Status.CONSISTENT
        return turns_rogue

    def _clear_suspicion(self) -> None:
        self.evidence = 0.0
        self.suspects.clear()
        if self.status == Status.ROGUE:
            self.status = Status.CONSISTENT if self.confirmed_this_visit else Status.UNVERIFIED


class TrackTable:
    """The tracks heard last. Those heard only a few times cannot push out the others."""

    def __init__(self, capacity: int = 20_000) -> None:
        self._capacity = capacity
        self._newcomers: OrderedDict[Hashable, tuple[Track, int]] = OrderedDict()
        self._regulars: OrderedDict[Hashable, tuple[Track, int]] = OrderedDict()

    def find(self, key: Hashable, create: Callable[[], Track]) -> Track:
        found = self._regulars.pop(key, None) or self._newcomers.pop(key, None)
        track, times_heard = found or (create(), 0)
        times_heard += 1
        is_regular = times_heard >= track.policy.enrolment_bursts
        table = self._regulars if is_regular else self._newcomers
        table[key] = track, times_heard
        if len(table) > self._capacity:
            table.popitem(last=False)
        return track
