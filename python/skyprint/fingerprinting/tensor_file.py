"""One safetensors file that says what it holds: a kind, a format version and JSON settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from ..errors import SkyprintError
from ..replacing import replacing


def write_tensors(
    path: Path, kind: str, version: int, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> None:
    """The file is replaced whole or not at all."""
    metadata = {"kind": kind, "format_version": str(version), "settings": json.dumps(settings)}
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(plain, metadata))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """`version` is the newest that the caller knows."""
    if not path.is_file():
        raise SkyprintError(f"there is no {kind} at {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("kind") != kind:
                holds = metadata.get("kind", "file of another program")
                raise SkyprintError(f"{path} is a {holds}, not a {kind}")
            if int(metadata["format_version"]) > version:
                raise SkyprintError(f"{path} was written by a newer gr-skyprint: upgrade to use it")
            # Copied, so that replacing the file cannot change a model in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return json.loads(metadata["settings"]), tensors
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise SkyprintError(f"{path} is damaged, or is not a {kind}: {error}") from None
