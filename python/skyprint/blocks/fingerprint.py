"""The block that adds an embedding to each burst."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from .._native import PduBatch
from ..errors import SkyprintError
from ..fingerprinting.physical import PhysicalFingerprint, measure, space_for
from ..fingerprinting.traits import SPACES
from ..links import Link
from .pdu_block import OUT, PduBlock


class fingerprint(PduBlock):
    """Adds `embedding`, `embedding_variance` and `model_id`. Alerts pass unchanged.

    It uses the receiver's `coefficients`, and fits the PDU's samples where there are none.
    """

    def __init__(self) -> None:
        super().__init__("fingerprint")
        self._models = {name: PhysicalFingerprint(space) for name, space in SPACES.items()}

    def process(self, batch: PduBatch) -> None:
        groups: defaultdict[str, list[int]] = defaultdict(list)
        for index, (kind, link) in enumerate(
            zip(batch.column("type"), batch.column("link"), strict=True)
        ):
            if kind != "alert":
                if link not in tuple(Link):
                    raise SkyprintError(f"a burst's `link` is adsb or acars, not {link!r}")
                groups[space_for(link, batch.holds_audio(index)).model_id].append(index)

        additions: list[dict[str, object]] = [{} for _ in range(len(batch))]
        frequencies_hz = batch.column("frequency_hz")
        for model_id, indices in groups.items():
            model = self._models[model_id]
            coefficients = np.array([_coefficients(batch, index, model) for index in indices])
            channels_hz = np.array([frequencies_hz[index] for index in indices], float)
            embeddings, variances = model(coefficients, channels_hz)
            for index, embedding, variance in zip(indices, embeddings, variances, strict=True):
                additions[index] = {
                    "embedding": embedding,
                    "embedding_variance": variance,
                    "model_id": model_id,
                }
        for index, entries in enumerate(additions):
            self._publish(OUT, batch.extended(index, entries))


def _coefficients(batch: PduBatch, index: int, model: PhysicalFingerprint) -> NDArray[np.float32]:
    attached: NDArray[np.float32] | None = batch.value(index, "coefficients")
    if attached is not None:
        if len(attached) != model.coefficient_count:
            raise SkyprintError(f"`coefficients` must hold {model.coefficient_count} values")
        return attached
    rate, start, frame = (
        batch.value(index, key) for key in ("sample_rate", "frame_start", "frame")
    )
    if None in (rate, start, frame):
        raise SkyprintError(
            "a burst needs `coefficients`, or `sample_rate`, `frame_start` and `frame`"
        )
    return measure(model.space.link, batch.samples(index), rate, start, bytes.fromhex(frame))
