"""The CPU or GPU that a network runs on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import SkyprintError


@contextmanager
def running_on(name: str = "") -> Iterator[torch.device]:
    """`name` is as torch has it. Without one it is this process's GPU, where there is one."""
    device = _chosen(name)
    # TF32 has ten bits, so the centres would not be those of the CPU that the model runs on.
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        try:
            yield device
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
                raise SkyprintError(
                    f"{device} is out of memory: lower --batch-size, or use another --device"
                ) from None
            raise


def _chosen(name: str) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        device = torch.device(name)
        if device.type == "cuda":
            if device.index >= (count := torch.cuda.device_count()):
                raise RuntimeError(f"torch {torch.__version__} finds {count} GPUs")
            torch.cuda.set_device(device)
        # Some devices lack double precision, which the sums need.
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise SkyprintError(f"cannot use --device {name}: {error!s:.120}") from None
    return device
