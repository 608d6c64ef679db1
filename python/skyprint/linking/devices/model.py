"""A trained model of devices: what `skyprint link train` writes, and the questions it answers."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ...errors import SkyprintError
from ...fingerprinting.tensor_file import read_tensors, write_tensors
from ..graph import Floats, in_pieces
from ..naming import Namer, train_namer
from ..network import Network
from ..pairs import can_pair
from ..settings import Settings
from ..training import train
from .graph import Schema, device_graph, thinned_graph
from .table import Address, Device, Table, table_of

_KIND, _FORMAT_VERSION = "link model", 1
_DEVICES_AT_ONCE = 32768


class Prediction(NamedTuple):
    #: None for none of the known users.
    user: str | None
    confidence: float


@dataclass(frozen=True)
class DeviceModel:
    network: Network
    namer: Namer
    schema: Schema
    #: The training table. A few new devices mean little without the crowd that they join.
    table: Table

    @staticmethod
    def train(
        table: Table, settings: Settings, progress: Callable[[int], None] = lambda step: None
    ) -> "DeviceModel":
        built = device_graph(table)
        if not can_pair(built.labels[built.labels != 0]):
            raise SkyprintError(
                "training needs a `user` column with at least two users, one of them on two devices"
            )
        thinned = thinned_graph(table, built.schema, settings.seed) if settings.evidence else None
        network = train(built.graph, built.labels, settings, progress, thinned)
        namer = train_namer(network, built.graph, built.labels)
        return DeviceModel(network, namer, built.schema, table)

    @property
    def threshold(self) -> float:
        return float(self.network.threshold)

    def score(self, table: Table, pairs: Sequence[tuple[Address, Address]]) -> Floats:
        built = device_graph(table, self.schema)
        nodes = np.array([built.node_of[end] for pair in pairs for end in pair], np.int64)
        return self.network.score(built.graph, built.labels, nodes[0::2], nodes[1::2])

    def predict(self, table: Table, addresses: Sequence[Address]) -> list[Prediction]:
        built = device_graph(table, self.schema)
        users = [*(table.devices[address].user for address in built.node_of), None]
        nodes = np.array([built.node_of[address] for address in addresses], np.int64)
        predictions = []
        for piece in in_pieces(len(nodes), _DEVICES_AT_ONCE):
            named = self.namer.name(self.network, built.graph, built.labels, nodes[piece])
            predictions += [Prediction(users[n], float(c)) for n, c in zip(*named, strict=True)]
        return predictions

    def save(self, path: Path) -> None:
        network = self.network
        description = {
            "settings": asdict(network.settings),
            "views": network.views,
            "evidence_count": network.evidence_count,
            "schema": asdict(self.schema),
        }
        table = json.dumps([list(self.table.devices.values()), self.table.edges]).encode()
        tensors = _together(network, self.namer).state_dict()
        tensors["table"] = torch.frombuffer(bytearray(zlib.compress(table)), dtype=torch.uint8)
        write_tensors(path, _KIND, _FORMAT_VERSION, description, tensors)

    @staticmethod
    def load(path: Path) -> "DeviceModel":
        description, tensors = read_tensors(path, _KIND, _FORMAT_VERSION)
        try:
            devices, edges = json.loads(zlib.decompress(tensors.pop("table").numpy().tobytes()))
            table = table_of((Device(*cells) for cells in devices), map(tuple, edges))
            settings = Settings(**description["settings"])
            network = Network(settings, description["views"], description["evidence_count"])
            namer = Namer()
            _together(network, namer).eval().load_state_dict(tensors)
            return DeviceModel(network, namer, Schema(**description["schema"]), table)
        except (KeyError, TypeError, ValueError, RuntimeError, zlib.error):
            raise SkyprintError(f"{path} is a damaged {_KIND}") from None


def _together(network: Network, namer: Namer) -> torch.nn.Module:
    return torch.nn.ModuleDict({"network": network, "namer": namer})
