"""The losses: cross-entropy, reconstruction, and the distance from a learned class centre."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Objective(nn.Module):
    """With `head_only`, all before the classifier is frozen: its weights, and its statistics."""

    def __init__(
        self, network: Any, classes: int, weights: tuple[float, float, float], head_only: bool
    ) -> None:
        super().__init__()
        self.network, self.weights, self._head_only = network, weights, head_only
        self.centres = nn.Parameter(torch.randn(classes, network.feature_count))
        network.requires_grad_(not head_only)
        network.head.requires_grad_(True)

    def train(self, mode: bool = True) -> "Objective":
        super().train(mode and not self._head_only)
        return self

    @property
    def reconstructs(self) -> bool:
        return self.weights[1] > 0

    def forward(self, noisy: Tensor, clean: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """The weighted sum of the losses, and the share of bursts that the classifier got right."""
        classifying, reconstructing, centring = self.weights
        features = self.network(noisy)
        logits = self.network.head(features).float()
        loss = classifying * functional.cross_entropy(logits, classes)
        if reconstructing:
            rebuilt = self.network.reconstruct(features)
            loss = loss + reconstructing * functional.mse_loss(rebuilt, clean)
        if centring:
            offsets = features.float() - self.centres[classes]
            loss = loss + centring * offsets.square().sum(dim=1).mean() / 2
        return loss, (logits.argmax(dim=1) == classes).float().mean()
