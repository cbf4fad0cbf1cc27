"""What every encoder must do."""

from typing import Any

import torch
from torch.testing import assert_close

from ssal_cli.compute.host import left_as_found
from ssal_cli.encoders import open_encoder
from ssal_cli.encoders.choose import backbone_name
from ssal_cli.encoders.spec import EncoderSpec
from ssal_cli.testing.contract import require, rule


@left_as_found()
def check_encoder(backbone: Any, image_size: int) -> None:
    """`backbone` is a name that the setting takes, a class or a torch module."""
    spec = EncoderSpec(name=backbone_name(backbone), size=image_size)
    encoder, again = open_encoder(spec), open_encoder(spec)
    generator = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (3, 3, image_size, image_size), generator=generator).float()

    with encoder.embedding(exact=True) as embed:
        with rule("It gives one finite vector for each image"):
            features = embed(pixels)
            require(features.shape == (len(pixels), encoder.width), f"the shape is {tuple(features.shape)}")
            require(features.isfinite().all(), "a feature is not finite")
        tolerance = 1e-3 * float(features.abs().max())
        with rule("An image's features depend neither on chance nor on its batch"):
            assert_close(embed(pixels[1:2]), features[1:2], atol=tolerance, rtol=0)
    with rule("Opened again, it has the same key and gives the same features"):
        require(again.key == encoder.key, "the keys differ")
        with again.embedding(exact=True) as embed:
            assert_close(embed(pixels), features, atol=tolerance, rtol=0)
    if encoder.trainable:
        with rule("The module that training gets gives the same features, with a gradient"):
            module = encoder.load().eval()
            trained = module(pixels)
            assert_close(trained.detach(), features, atol=tolerance, rtol=0)
            trained.square().sum().backward()
            require(any(weight.grad is not None for weight in module.parameters()), "no weight has one")
    if encoder.reads_text:
        with rule("A text gives a vector of length 1, as wide as an image's"):
            vectors = encoder.embed_text(["a cat", "ein Hund"])
            require(vectors.shape == (2, encoder.width), f"the shape is {tuple(vectors.shape)}")
            assert_close(vectors.norm(dim=1), torch.ones(2), atol=1e-3, rtol=0)
