"""Modules that stand in for a user's own architecture."""

import torch
from torch import nn


class Tiny(nn.Module):
    """Fits any game, and has batch normalisation, dropout and a random buffer."""

    def __init__(self, shapes):
        super().__init__()
        in_features = sum(torch.Size(shape).numel() for shape in shapes.values())
        self.layers = nn.Sequential(nn.Linear(in_features, 24), nn.BatchNorm1d(24), nn.Tanh(), nn.Dropout(0.2))
        self.register_buffer("tilt", torch.randn(24))

    def forward(self, observation):
        return self.tilt + self.layers(torch.cat([field.flatten(1).float() for field in observation.values()], dim=1))


class Shapeless(nn.Module):
    """Returns a scalar in place of (batch, features)."""

    def forward(self, observation):
        return next(iter(observation.values())).sum()
