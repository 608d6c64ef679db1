"""Features that need no training, judged by the same centres and distance as a network's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._native import AcarsMeter, AdsbMeter
from ..errors import SkyprintError
from ..fingerprinting.centres import Centres, class_means
from ..fingerprinting.choices import Distance
from ..fingerprinting.physical import PhysicalFingerprint, measure, space_for
from ..links import Link
from .bursts import BurstSet
from .feeding import Disturbance


def baseline_features(
    data: BurstSet, disturbance: Disturbance, seed: Sequence[int]
) -> dict[str, Tensor]:
    """The physical fingerprint, the carrier and the level. Nothing where frames are not known.

    A name may end in `@` and the version of what it measures. A trait that a burst does not show
    is NaN.
    """
    if not data.frames_known:
        return {}
    link = Link(data.link)
    space = space_for(link, data.audio)
    carrier = (AdsbMeter if link == Link.ADSB else AcarsMeter).names.index("carrier_hz")
    embeddings, levels = [], []
    for batch in data.batches():
        bursts = disturbance.noisy(batch, seed).waveforms()
        try:
            coefficients = np.array([measure(link, *burst) for burst in bursts])
        except ValueError as error:
            raise SkyprintError(f"a burst does not match its `frame`: {error}") from None
        coefficients[:, carrier] += disturbance.shifts_hz(batch, seed)
        embedding, variance = PhysicalFingerprint(space)(coefficients, batch.index["frequency_hz"])
        embeddings.append(np.where(np.isfinite(variance), np.nan_to_num(embedding), np.nan))
        levels += [np.log(np.square(abs(burst.samples)).mean() + 1e-30) for burst in bursts]

    physical = torch.from_numpy(np.concatenate(embeddings)[:, : len(space.traits)])
    features = {f"physical@{space.model_id}": physical}
    for column, trait in enumerate(space.traits):
        if trait.coefficient == "carrier_hz":
            features[f"carrier@{space.model_id}"] = physical[:, column : column + 1]
    return features | {"level": torch.tensor(levels)[:, None]}


def fit_baseline(features: Tensor, classes: Tensor) -> Centres:
    seen = class_means(features.isfinite().double(), classes)
    means = (class_means(features.double().nan_to_num(0), classes) / seen).nan_to_num(0)
    filled = torch.where(features.isnan(), means[classes], features)
    return Centres.fit(filled, classes, Distance.MAHALANOBIS)


def baseline_distances(centres: Centres, features: Tensor) -> Tensor:
    """A trait that a burst does not show is taken to be each transmitter's own."""
    means = centres.means @ centres.whitener.inverse()
    offsets = ((features - mean).nan_to_num(0) @ centres.whitener for mean in means)
    pairs = zip(offsets, centres.variances, strict=True)
    return torch.stack([(x**2 / variance).sum(dim=1).sqrt() for x, variance in pairs], dim=1)
