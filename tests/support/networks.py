"""A user's own network modules."""

import torch
from torch import nn


class Tiny(nn.Module):
    def __init__(self, shapes):
        super().__init__()
        inputs = sum(torch.Size(shape).numel() for shape in shapes.values())
        self.layers = nn.Sequential(nn.Linear(inputs, 24), nn.BatchNorm1d(24), nn.Tanh(), nn.Dropout(0.2))
        self.register_buffer("tilt", torch.randn(24))

    def forward(self, observation):
        return self.tilt + self.layers(torch.cat([each.flatten(1).float() for each in observation.values()], dim=1))


class Shapeless(nn.Module):
    def forward(self, observation):
        return next(iter(observation.values())).sum()
