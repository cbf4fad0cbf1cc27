"""Make the position tables that come with ssal: `python scripts/fit_positions.py [BACKBONE...]`.

It takes a few minutes on a CPU. Run it when the recipe or a default encoder changes.
"""

import sys

import numpy as np

from ssal_cli.config.presets import DINOV2_BASE, DINOV2_SMALL
from ssal_cli.encoders.dinov2 import Dinov2
from ssal_cli.encoders.positions import SHIPPED
from ssal_cli.encoders.spec import EncoderSpec

SIZE = 112

if __name__ == "__main__":
    for name in sys.argv[1:] or [DINOV2_SMALL, DINOV2_BASE]:
        encoder = Dinov2(EncoderSpec(name=name, size=SIZE, fitted=True))
        path = SHIPPED / f"{encoder.key}.npy"
        np.save(path, encoder.fit_positions())
        print(path)
