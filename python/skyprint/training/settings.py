"""Everything that decides what training does, with each architecture's defaults."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from ..fingerprinting.choices import Arch, Distance, Form


class Threshold(StrEnum):
    #: The distance that a stated share of held-out bursts exceeds.
    CALIBRATED = "calibrated"
    #: dae-dml: lambda sqrt(3 t). drsn-bilstm: a probability of 0.6.
    PAPER = "paper"


class Split(StrEnum):
    VISIT = "visit"
    BURST = "burst"


class Schedule(StrEnum):
    PLATEAU = "plateau"
    COSINE = "cosine"
    CONSTANT = "constant"


@dataclass(frozen=True)
class Settings:
    arch: str
    epochs: int
    batch_size: int
    schedule: Schedule
    #: The weights of the cross-entropy, reconstruction and centre losses.
    losses: tuple[float, float, float]
    #: Noise is added at an SNR in this range, a sample, in dB.
    noise_snr_db: tuple[float, float] | None
    #: The network's own keyword arguments.
    options: dict[str, Any] = field(default_factory=dict)
    #: Whether the bursts to be judged will have that noise too, as in the papers' experiments.
    noisy_validation: bool = False
    learning_rate: float = 1e-3
    centre_learning_rate: float = 1e-2
    #: Training stops after this many epochs with no better validation loss.
    patience: int = 20
    seed: int = 0
    #: None is the safest that the data allows.
    form: Form | None = None
    #: The length of the window, where it is not the paper's.
    window_s: float | None = None
    #: How far each burst's carrier is moved at random. None is what the link shows between visits.
    carrier_jitter_hz: float | None = None
    split: Split = Split.VISIT
    validation_share: float = 0.2
    least_bursts: int = 10
    #: An epoch draws at most so many of each label, so that a regular does not drown the others.
    most_bursts: int = 1000
    distance: Distance = Distance.MAHALANOBIS
    threshold: Threshold = Threshold.CALIBRATED
    #: The share of held-out honest bursts that a calibrated threshold rejects.
    false_rejects: float = 0.05
    #: Lambda, in dae-dml's threshold of lambda sqrt(3 t).
    threshold_scale: float = 0.35
    #: None leaves rejection to the distance, and naming to the centres.
    least_probability: float | None = None


_DEFAULTS: dict[str, Settings] = {
    Arch.DAE_DML: Settings(Arch.DAE_DML, 150, 16, Schedule.PLATEAU, (1, 0.5, 0.005), (20, 45)),
    Arch.DRSN_BILSTM: Settings(
        Arch.DRSN_BILSTM,
        30,
        30,
        Schedule.COSINE,
        (1, 0, 0),
        None,
        learning_rate=3e-3,
        least_probability=0.6,
    ),
}


def settings_for(arch: str, **changes: Any) -> Settings:
    return replace(_DEFAULTS[arch], **changes)
