"""From a set of bursts to a model that is ready to deploy."""

import hashlib
import math
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from ..errors import SkyprintError
from ..fingerprinting.centres import Centres, Projection, class_means
from ..fingerprinting.choices import Arch, Form, Split, Threshold
from ..fingerprinting.trained import Encoder, Rule, TrainedModel
from .baselines import baseline_features, fit_baseline
from .bursts import BurstSet
from .feeding import Disturbance, fit_scaling
from .loop import Checkpoint, Progress, Trainer
from .planning import Parts, fitted_to, plan_input, split
from .processes import World
from .settings import Settings

_CALIBRATION_BURSTS = 300
_CALIBRATION_SEED = 1 << 31


def train(
    data: BurstSet,
    settings: Settings,
    *,
    start_from: TrainedModel | None = None,
    checkpoint: Path | None = None,
    world: World = World(),  # noqa: B008
    progress: Progress = Progress(),  # noqa: B008
) -> TrainedModel | None:
    """With `start_from`, only the head is trained. Only the leading process gets the model."""
    if start_from and not start_from.encoder.arch == settings.arch == Arch.DRSN_BILSTM:
        raise SkyprintError("transfer learning takes a drsn-bilstm model, and trains another")
    if not len(data):
        raise SkyprintError(f"none of the bursts can be trained on: {_listed(data)}")
    contract = start_from.encoder.contract if start_from else plan_input(data, settings)
    parts = split(fitted_to(data, contract).without_repeats(), settings)
    if len(parts.training) < 2 * world.size:
        raise SkyprintError(f"there are too few bursts for {world.size} processes")
    _describe(parts, settings, contract.form, progress)

    torch.manual_seed(settings.seed)
    labels = parts.training.labels
    if start_from:
        encoder = _with_new_head(start_from.encoder, labels)
    else:
        scaling = fit_scaling(parts.training, contract, settings.seed)
        encoder = Encoder.untrained(settings.arch, settings.options, contract, labels, scaling)

    digests = parts.training.digests()
    run = repr((replace(settings, epochs=0), contract, labels, start_from and start_from.model_id))
    classes = parts.training.classes(labels)
    run = hashlib.sha256(run.encode() + digests.tobytes() + classes.tobytes()).hexdigest()
    if world.total(torch.tensor(int(world.from_leader(run.encode()) != run.encode()))):
        raise SkyprintError("the processes were given different data or settings")
    trainer = Trainer(encoder, parts, settings, world, head_only=start_from is not None)
    epochs = trainer.run(Checkpoint(checkpoint, run) if checkpoint else None, progress)
    if not world.leads:
        return None

    trained_on = np.union1d(digests, start_from.trained_on if start_from else digests)
    history = {"settings": asdict(settings), "epochs": [asdict(epoch) for epoch in epochs]}
    model = _calibrated(encoder, parts, settings)
    encoder.network.cpu()
    return replace(model, trained_on=torch.from_numpy(trained_on), history=history)


def _listed(data: BurstSet) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in data.excluded.most_common())


def _describe(parts: Parts, settings: Settings, form: Form, progress: Progress) -> None:
    training, note = parts.training, progress.note
    note(
        f"Training on {len(training):,} bursts of {len(training.labels)} transmitters, "
        f"and validating on {len(parts.validation):,}."
    )
    if training.excluded:
        note(f"Left out: {_listed(training)}.")
    if parts.too_rare:
        note(f"Left out: {parts.too_rare} labels with under {settings.least_bursts} bursts.")
    if parts.single_visit or settings.split == Split.BURST:
        which = parts.single_visit or "all"
        note(
            f"Warning: {which} of the transmitters are validated on a visit that they are trained "
            "on, so the network may be learning where they were."
        )
    if form != Form.HIDDEN:
        note("Warning: the network sees the frames' bits, so it may be learning the addresses.")


def _with_new_head(old: Encoder, labels: list[str]) -> Encoder:
    new = Encoder.untrained(old.arch, old.options, old.contract, labels, old.scaling)
    weights, fresh = old.network.state_dict(), new.network.state_dict()
    if labels != old.labels:
        weights |= {name: fresh[name] for name in fresh if name.startswith("head.")}
    new.network.load_state_dict(weights)
    return new


def paper_limit(scale: float, feature_count: int) -> float:
    return scale * math.sqrt(3 * feature_count)


def _calibrated(encoder: Encoder, parts: Parts, settings: Settings) -> TrainedModel:
    """Centres come from the training bursts; the threshold and the scatter from held-out ones."""
    seed = (settings.seed, _CALIBRATION_SEED)
    rng = np.random.default_rng(seed)
    training, held_out = (
        part.sample(_CALIBRATION_BURSTS, rng) for part in (parts.training, parts.validation)
    )
    classes, held_out_classes = (
        torch.from_numpy(part.classes(encoder.labels)) for part in (training, held_out)
    )
    disturbance = Disturbance.in_training(settings, encoder.contract)
    features = disturbance.features(training, encoder, seed)
    held_out_features = Disturbance.in_validation(settings).features(held_out, encoder, seed)

    centres = Centres.fit(features, classes, settings.distance)
    farthest: float | None = None
    if settings.threshold == Threshold.CALIBRATED:
        distances = centres.distances(held_out_features).amin(dim=1)
        farthest = distances.quantile(1 - settings.false_rejects).item()
    elif settings.least_probability is None:
        farthest = paper_limit(settings.threshold_scale, features.shape[1])

    # Few held-out bursts do not span the features, so the training bursts fill in for them.
    means = class_means(features, classes)
    residuals = held_out_features - means[held_out_classes]
    filling = (features - means[classes])[: 2 * features.shape[1]]
    baselines = baseline_features(training, disturbance, seed)
    return TrainedModel(
        encoder,
        centres,
        Projection.fit(means, torch.cat([residuals, filling])),
        Rule(farthest, settings.least_probability),
        {name: fit_baseline(values, classes) for name, values in baselines.items()},
        torch.empty(0),
        {},
    )
