"""Class names as knowledge: what a text-image encoder makes of a few pool images and the names."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.cache import remembered_array
from ssal_cli.encoders import open_encoder
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.spec import EncoderSpec
from ssal_cli.learner import Hints, Learner
from ssal_cli.project.state import State
from ssal_cli.sources.scan import stored_decoding
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Lesson

TEXT_IMAGE = EncoderSpec(name="timm/ViT-B-16-SigLIP2", size=224)
SHOWN_PER_CLASS, LEAST_SHOWN, MOST_SHOWN = 6, 300, 1000
"""The encoder is slow, so it sees only the images that best cover the pool."""


@cache
def text_image_encoder() -> Encoder:
    """One for the process, since it keeps its towers loaded."""
    return open_encoder(TEXT_IMAGE)


def hints_from_names(state: State, lesson: Lesson, encoded: Encoded) -> Hints:
    rows, encoder = rows_to_show(encoded.learner, len(lesson.classes)), text_image_encoder()
    texts = [
        prompt(name, state.classes.description(each))
        for name, each in zip(lesson.names, lesson.classes, strict=True)
    ]
    cosines = image_vectors(encoder, state, encoded, rows) @ text_vectors(encoder, texts).T
    return Hints(rows, (encoder.text_scale * cosines).to(encoded.device))


def rows_to_show(learner: Learner, classes: int) -> Tensor:
    return learner.rows_to_name(min(max(SHOWN_PER_CLASS * classes, LEAST_SHOWN), MOST_SHOWN))


def prompt(name: str, description: str = "") -> str:
    return f"a photo of {description or name.replace('_', ' ')}"


def image_vectors(encoder: Encoder, state: State, pool: Encoded, rows: Tensor) -> Tensor:
    """Of some rows of the pool, at unit length and through the cache."""
    assert state.side is not None
    decoding = stored_decoding(state.side, state.white, encoder.spec.size)
    features = Encoded(pool.catalog, encoder, decoding, pool.device, pool.precision).features
    return F.normalize(features.get(rows.cpu().numpy()))


def text_vectors(encoder: Encoder, texts: Sequence[str]) -> Tensor:
    """Unit length. They are cached, since loading the text tower takes longer than a fit."""
    key = hashlib.sha256(json.dumps([encoder.key, *texts]).encode()).hexdigest()[:32]
    vectors = remembered_array(f"texts/{key}.npz", lambda: encoder.embed_text(list(texts)).cpu().numpy())
    return F.normalize(torch.from_numpy(vectors))
