"""Finding a carrier in a batch of bursts, and taking it out."""

import math

import torch
from torch import Tensor
from torch.nn import functional

TINY = 1e-30


def strongest_line(samples: Tensor) -> Tensor:
    """Its frequency, in cycles a sample."""
    size = 1 << (2 * samples.shape[1] - 1).bit_length()
    power = torch.view_as_real(torch.fft.fft(samples, size)).square().sum(dim=2)
    peak = power.argmax(dim=1, keepdim=True)
    left, top, right = power.gather(1, (peak + torch.arange(-1, 2)) % size).sqrt().unbind(1)
    fraction = 0.5 * (right - left) / (2 * top - left - right + TINY)
    return ((peak[:, 0] + fraction) / size + 0.5) % 1 - 0.5


def shifted_down(samples: Tensor, cycles: Tensor) -> Tensor:
    turns = (cycles[:, None].double() * torch.arange(samples.shape[1])).frac().float()
    angle = -2 * math.pi * turns
    return samples * torch.complex(angle.cos(), angle.sin())


def moving_mean(samples: Tensor, reach: int) -> Tensor:
    """Of complex samples, over `reach` to either side along the last axis."""
    sums = functional.pad(samples, (reach + 1, reach)).to(torch.complex128).cumsum(dim=-1)
    width = 2 * reach + 1
    return (sums[..., width:] - sums[..., :-width]).to(samples.dtype) / width


def rms(samples: Tensor) -> Tensor:
    return (samples * samples.conj()).real.mean(dim=1, keepdim=True).sqrt() + TINY
