"""The named choices of a trained model. The command line reads them without loading torch."""

from enum import StrEnum


class Arch(StrEnum):
    DAE_DML = "dae-dml"
    DRSN_BILSTM = "drsn-bilstm"


class Form(StrEnum):
    """What the network is shown of a burst."""

    #: Nothing that depends on the frame's bits, the level or the carrier's phase.
    HIDDEN = "hidden"
    #: The burst with its bits, but not its level or its carrier's phase.
    WINDOW = "window"
    #: The samples as they are.
    PAPER = "paper"


class Distance(StrEnum):
    MAHALANOBIS = "mahalanobis"
    EUCLIDEAN = "euclidean"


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
