"""Make the channel ranges that come with ssal: `python scripts/measure_ranges.py [BACKBONE...]`.

They are measured on drawn images, in a few seconds. `ssal_cli/encoders/balance.py` says what they are for.
"""

import sys

import numpy as np
import torch

from ssal_cli.config.presets import DINOV2_BASE, DINOV2_SMALL
from ssal_cli.encoders import EncoderSpec, open_encoder
from ssal_cli.encoders.balance import LAYERS, SHIPPED
from ssal_cli.encoders.shapes import draw_shapes

SIZE, IMAGES = 112, 32
LEAST_REACH = 0.1
"""Of the median channel's, since real images may wake a channel that drawn ones leave still."""


def measure(name: str) -> np.ndarray:
    module, rng = (
        open_encoder(EncoderSpec(name=name, size=SIZE, fitted=True)).load(),
        np.random.default_rng(0),
    )
    found = []

    def note(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        centre = inputs[0].mean((0, 1))
        reach = (inputs[0] - centre).abs().amax(1).mean(0)
        found.append(torch.stack([centre, reach.clamp_min(LEAST_REACH * reach.median())]))

    for block in module.body.get_submodule("blocks").children():
        for layer in LAYERS:
            block.get_submodule(layer).register_forward_pre_hook(note)
    with torch.no_grad():
        module(torch.stack([draw_shapes(SIZE, rng) for _ in range(IMAGES)]))
    return torch.stack(found).unflatten(0, (-1, len(LAYERS))).half().numpy()


if __name__ == "__main__":
    for name in sys.argv[1:] or [DINOV2_SMALL, DINOV2_BASE]:
        path = SHIPPED / f"{name.partition('.')[0]}.npy"
        np.save(path, measure(name))
        print(path)
