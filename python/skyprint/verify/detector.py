"""Enrols each identity from its first clean bursts, then scores the rest against them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from ..fingerprinting.traits import SPACES
from .alerts import changed_alert
from .bursts import Burst, Use
from .references import ReferenceModel
from .tracks import POLICIES, Status, Track, TrackTable


@dataclass(slots=True)
class Verdict:
    score: float | None = None
    status: Status = Status.UNVERIFIED
    visit: int | None = None
    alert: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class _Case:
    burst: Burst
    use: Use
    track: Track
    verdict: Verdict


@cache
def _model(model_id: str) -> ReferenceModel:
    return ReferenceModel(SPACES[model_id])


class Detector:
    """How bursts are grouped into calls has no effect on the verdicts."""

    def __init__(self) -> None:
        self._tracks = TrackTable()

    def judge(self, bursts: Sequence[Burst]) -> list[Verdict]:
        # Tracks do not affect one another, so the nth burst of every track is one torch batch.
        verdicts = [Verdict() for _ in bursts]
        rounds: defaultdict[tuple[int, str], list[_Case]] = defaultdict(list)
        seen: Counter[int] = Counter()
        for burst, verdict in zip(bursts, verdicts, strict=True):
            if (use := burst.use) != Use.NONE:
                track = self._tracks.find(burst.track_key, partial(_new_track, burst))
                rounds[seen[id(track)], burst.space.model_id].append(
                    _Case(burst, use, track, verdict)
                )
                seen[id(track)] += 1
        with torch.inference_mode():
            for (_, model_id), cases in sorted(rounds.items()):
                _judge_round(_model(model_id), cases)
        return verdicts


def _new_track(first: Burst) -> Track:
    return Track(POLICIES[first.space.link], _model(first.space.model_id).blank(), first.time_s)


def _judge_round(model: ReferenceModel, cases: list[_Case]) -> None:
    references = torch.from_numpy(np.array([case.track.reference for case in cases]))
    shares, learnt = model.judge(
        references,
        torch.from_numpy(np.array([case.burst.embedding for case in cases], np.float64)),
        torch.from_numpy(np.array([case.burst.variance for case in cases], np.float64)),
        torch.from_numpy(np.array([case.burst.time_s - case.track.learnt_s for case in cases])),
    )
    scores, learnt_references = shares.sum(dim=1).tolist(), learnt.numpy()

    for index, case in enumerate(cases):
        burst, track, verdict, score = case.burst, case.track, case.verdict, scores[index]
        track.hear(burst.time_s)
        if track.is_enrolled and case.use >= Use.SCORE:
            verdict.score = round(score, 6)
        if case.use == Use.EVIDENCE:
            if not track.is_enrolled:
                track.enrol()
            elif track.weigh(burst, score):
                unsteadiness = model.unsteadiness(references)[index].numpy()
                verdict.alert = changed_alert(track, burst, unsteadiness)
            # Nothing is learnt while there is any doubt.
            if track.evidence == 0:
                track.reference[:], track.learnt_s = learnt_references[index], burst.time_s
        verdict.status, verdict.visit = track.status, track.visit
