"""What to show the network of a set of bursts, and which of them to keep back."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import SkyprintError
from ..fingerprinting.choices import Form, Split
from ..fingerprinting.windows import REKEYED_US, InputContract
from ..links import Link
from .bursts import BurstSet
from .settings import Settings

#: The papers' windows: how long before the frame's start, and how long. ACARS's ends in the SOH,
#: before the address.
_WINDOWS_S = {Link.ADSB: (0.0, 120e-6), Link.ACARS: (85e-3, 39 * 1024 / 400e3)}


def plan_input(data: BurstSet, settings: Settings) -> InputContract:
    form = settings.form or (Form.HIDDEN if data.frames_known else Form.WINDOW)
    rate = data.sample_rate
    if not data.frames_known and form != Form.HIDDEN:
        assert data.length
        lead_s = float(np.nan_to_num(np.median(data.index["frame_start"]))) / rate
        length = round(settings.window_s * rate) if settings.window_s else data.length
        return InputContract(form, data.link, rate, data.audio, lead_s, length)

    if form == Form.HIDDEN and settings.window_s:
        raise SkyprintError("a window of another length may show the address: give --input window")
    if data.link not in tuple(Link):
        raise SkyprintError("--input hidden needs ADS-B or ACARS, and no frame was found")
    lead_s, window_s = _WINDOWS_S[Link(data.link)]
    length = round((settings.window_s or window_s) * rate)
    if form == Form.HIDDEN and data.link == Link.ADSB:
        lead_s, length = 1e-6, REKEYED_US * 2 * max(round(rate / 2e6), 2)
    return InputContract(form, data.link, rate, data.audio, lead_s, length)


def fitted_to(data: BurstSet, contract: InputContract) -> BurstSet:
    """The bursts, with a start for each. Raises if the contract needs what they lack."""
    if misfit := contract.misfit(data.link, data.sample_rate, data.audio):
        raise SkyprintError(f"the model {misfit}")
    if contract.rekeyed and not data.frames_known:
        raise SkyprintError("hiding an ADS-B address needs each burst's `frame` and `frame_start`")
    starts = data.index["frame_start"]
    # Arrays that are as long as the window are the window, wherever a search put their start.
    if data.length == contract.length and not data.frames_known and (starts[0] == starts).all():
        starts = starts * np.nan
    if np.isnan(starts).any():
        if (data.length or 0) < contract.length:
            raise SkyprintError(
                f"the model takes bursts of {contract.length} samples, not {data.length}"
            )
        data = replace(data, index=data.index.copy())
        data.index["frame_start"] = contract.lead_s * data.sample_rate
    return data


@dataclass(frozen=True)
class Parts:
    training: BurstSet
    validation: BurstSet
    #: How many labels had too few bursts, and how many of the rest had a single visit.
    too_rare: int
    single_visit: int


def split(data: BurstSet, settings: Settings) -> Parts:
    """Whole visits are kept back. A label with only one gives its last bursts."""
    rng = np.random.default_rng(settings.seed)
    training, validation, too_rare, single_visit = [], [], 0, 0
    for own in data.by_label() if len(data) else []:
        if len(own) < max(settings.least_bursts, 3):
            too_rare += 1
            continue
        wanted = min(max(round(settings.validation_share * len(own)), 1), len(own) - 2)
        kept_back = np.arange(len(own)) >= len(own) - wanted
        _, visits, sizes = np.unique(
            data.index["visit"][own], return_inverse=True, return_counts=True
        )
        if settings.split == Split.BURST:
            kept_back = rng.permutation(kept_back)
        elif len(sizes) == 1:
            single_visit += 1
        else:
            # The longest visit is always trained on.
            order = rng.permutation(np.delete(np.arange(len(sizes)), sizes.argmax()))
            count = abs(sizes[order].cumsum() - wanted).argmin() + 1
            kept_back = np.isin(visits, order[:count])
        training.append(own[~kept_back])
        validation.append(own[kept_back])
    if len(training) < 2:
        raise SkyprintError(
            f"training needs two labels with {settings.least_bursts} or more usable bursts each, "
            f"and there {'is one' if training else 'are none'}"
        )
    return Parts(
        data[np.concatenate(training)], data[np.concatenate(validation)], too_rare, single_visit
    )
