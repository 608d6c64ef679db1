"""Finds each device's neighbours by sorting, so the cost grows with the devices, not the pairs."""

from collections.abc import Sequence

import numpy as np

from ..graph import Floats, Neighbours, Nodes, in_pieces
from .facets import Facet

_DEVICES_AT_ONCE = 512


def nearest(facets: Sequence[Facet], orders: Sequence[Nodes], reach: int, most: int) -> Neighbours:
    """The devices with which each has the most information in common, which is the weight.

    Those that share a value are lined up in each of `orders` (a rank for each device), and a
    device is compared with the `reach` before and after it.
    """
    lines = [_Line(facet, rank, reach) for facet in facets for rank in orders]
    rarities = [facet.rarity for facet in facets]
    devices = np.arange(len(orders[0]))
    parts = []
    for piece in in_pieces(len(devices), _DEVICES_AT_ONCE):
        nodes = devices[piece]
        candidates = _distinct(nodes, np.hstack([line.around(nodes) for line in lines]), most)
        common: Floats = np.zeros(candidates.shape, np.float32)
        for facet, rarity in zip(facets, rarities, strict=True):
            common += (facet.shared(nodes[:, None], candidates) * rarity[nodes, None]).max(-1)
        parts.append(Neighbours.strongest(nodes, candidates, common, most))
    return Neighbours.joined(parts, axis=0)


class _Line:
    def __init__(self, facet: Facet, rank: Nodes, reach: int) -> None:
        self._places = facet.values.shape[1]
        values = facet.values.ravel()
        order = np.lexsort((np.repeat(rank, self._places), values))
        self._values, self._devices = values[order], order // self._places
        self._position = np.argsort(order).reshape(facet.values.shape)
        steps = np.arange(1, max(1, reach // self._places) + 1)
        self._steps = np.concatenate([-steps, steps])

    def around(self, nodes: Nodes) -> Nodes:
        position = self._position[nodes, :, None]
        others = (position + self._steps).clip(0, len(self._values) - 1)
        value = self._values[position]
        shares = (self._values[others] == value) & (value != 0)
        return np.where(shares, self._devices[others], nodes[:, None, None]).reshape(len(nodes), -1)


def _distinct(nodes: Nodes, candidates: Nodes, least: int) -> Nodes:
    """Each row's candidates once, in rows as short as they can be, but of `least` places."""
    unused = np.iinfo(np.int32).max
    rows = np.pad(candidates.astype(np.int32), [(0, 0), (0, least)], constant_values=unused)
    rows.sort(axis=1)
    rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = unused
    rows.sort(axis=1)
    rows = rows[:, : max(least, (rows != unused).sum(1).max())]
    return np.where(rows == unused, nodes[:, None], rows)
