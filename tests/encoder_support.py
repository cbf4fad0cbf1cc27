"""Encoders and images for tests."""

import torch

from ssal_cli.encoders import EncoderSpec, open_encoder


def encoder_of(name, size, weights="pretrained", fitted=False):
    return open_encoder(EncoderSpec(name=str(name), size=size, weights=str(weights), fitted=fitted))


def noise(count, side, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(256, (count, 3, side, side), dtype=torch.uint8, generator=generator)
