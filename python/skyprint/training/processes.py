"""The other processes that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from .devices import running_on


@dataclass(frozen=True)
class World:
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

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
    with running_on(device) as chosen:
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            yield World(chosen)
            return
        # NCCL refuses two processes on one GPU.
        is_shared = ":" in device and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1
        is_own_gpu = chosen.type == "cuda" and not is_shared
        distributed.init_process_group("nccl" if is_own_gpu else "gloo")
        try:
            yield World(chosen, distributed.get_rank(), distributed.get_world_size())
        finally:
            distributed.destroy_process_group()
