"""A trained model on disk. docs/training.md describes the format."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from ..errors import SkyprintError
from ..links import Link
from .centres import Centres, Projection
from .choices import Form
from .tensor_file import read_tensors, write_tensors
from .trained import NETWORKS, Encoder, Rule, Scaling, TrainedModel
from .windows import CHANNEL_RATE, InputContract

_KIND, _VERSION = "fingerprint model", 1


def save_model(model: TrainedModel, path: Path) -> None:
    encoder = model.encoder
    settings = {
        "architecture": encoder.arch,
        "options": encoder.options,
        "input": asdict(encoder.contract),
        "labels": encoder.labels,
        "rule": asdict(model.rule),
        "baselines": list(model.baselines),
        "history": model.history,
    }
    parts = {
        "network": encoder.network.state_dict(),
        "scaling": vars(encoder.scaling),
        "centres": vars(model.centres),
        "projection": vars(model.projection),
        "trained_on": {"digests": model.trained_on},
    } | {f"baseline.{name}": vars(centres) for name, centres in model.baselines.items()}
    write_tensors(path, _KIND, _VERSION, settings, flattened(parts))


def load_model(path: str | PathLike[str]) -> TrainedModel:
    settings, tensors = read_tensors(Path(path), _KIND, _VERSION)
    try:
        if (arch := settings["architecture"]) not in NETWORKS:
            raise SkyprintError(f"{path} holds a network that this release lacks: {arch}")
        contract = InputContract(**settings["input"] | {"form": Form(settings["input"]["form"])})
        scaling = Scaling(**part_of(tensors, "scaling"))
        # With no memory behind it, the network takes only what the file really holds.
        with torch.device("meta"):
            encoder = Encoder.untrained(
                arch, settings["options"], contract, settings["labels"], scaling
            )
        encoder.network.load_state_dict(part_of(tensors, "network"), assign=True)
        return TrainedModel(
            encoder,
            Centres(**part_of(tensors, "centres")),
            Projection(**part_of(tensors, "projection")),
            Rule(**settings["rule"]),
            {
                name: Centres(**part_of(tensors, f"baseline.{name}"))
                for name in settings["baselines"]
            },
            tensors["trained_on.digests"],
            settings["history"],
        )
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SkyprintError(f"{path} is damaged: {error!r:.200}") from None


def check_fits(path: str | PathLike[str], link: str, sample_rate: float, audio: bool) -> None:
    """Refuses a model that cannot judge what a receiver makes of a stream at `sample_rate`."""
    is_channel = link == Link.ACARS
    contract = load_model(path).encoder.contract
    if misfit := contract.misfit(link, CHANNEL_RATE if is_channel else sample_rate, audio):
        note = ", at which the ACARS receiver delivers a channel"
        raise SkyprintError(f"{path} {misfit}{note if is_channel and 'S/s' in misfit else ''}")


def flattened(parts: dict[str, dict[str, Tensor]]) -> dict[str, Tensor]:
    return {f"{part}.{name}": t for part, tensors in parts.items() for name, t in tensors.items()}


def part_of(tensors: dict[str, Tensor], part: str) -> dict[str, Tensor]:
    prefix = f"{part}."
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
