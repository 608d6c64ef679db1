"""The device to train on, and the other processes that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from ..errors import SkyprintError


@dataclass(frozen=True)
class World:
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def has_fast_bfloat16(self) -> bool:
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def in_step(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over all processes."""
        if self.size == 1:
            return module
        # A loss with no weight leaves the same parameters unused in every step.
        return nn.parallel.DistributedDataParallel(module, static_graph=True)

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            values = values.to(self.device)
            distributed.all_reduce(values)
        return values.cpu()

    def from_leader(self, data: bytes) -> bytes:
        """torch's own way to send an object is a pickle."""
        if self.size == 1:
            return data
        length = int(self.total(torch.tensor(len(data) if self.leads else 0)))
        held = bytearray(data) if self.leads else bytearray(length)
        sent = torch.frombuffer(held + b"\0", dtype=torch.uint8).to(self.device)
        distributed.broadcast(sent, 0)
        return sent.cpu().numpy()[:length].tobytes()


@contextmanager
def joined(device: str = "") -> Iterator[World]:
    """`device` is as torch names it. Without one it is this process's GPU, where there is one."""
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    try:
        chosen = torch.device(
            device or (f"cuda:{local_rank}" if torch.cuda.is_available() else "cpu")
        )
        torch.zeros(1, device=chosen).cpu()
    except (RuntimeError, AssertionError) as error:
        raise SkyprintError(f"cannot train on {device or 'the GPU'}: {error!s:.120}") from None
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen.index if chosen.index is not None else local_rank)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield World(chosen)
        return
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield World(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
