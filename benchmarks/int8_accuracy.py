"""What int8 costs in accuracy: python -m benchmarks.int8_accuracy BACKBONE SIZE IMAGES SOURCE...

A source is a data set's name or a folder of class folders. A random sample of it is embedded in float32 and
in int8. Ridge regression learns from a random third and is scored on the rest, on the same splits for both.
"""

import argparse

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.config.resolve import resolve
from ssal_cli.features.uncached import embed_pixels
from ssal_cli.sources.decode import Decoding, open_image, to_square
from ssal_cli.sources.locate import open_source

SPLITS, NOISE = 50, 0.05


def accuracies(features: Tensor, labels: Tensor) -> np.ndarray:
    """In percent, for each split."""
    unit = F.normalize(features - features.mean(0))
    kernel, scores = (unit @ unit.T - 1).exp(), []
    for seed in range(SPLITS):
        order = torch.from_numpy(np.random.default_rng(seed).permutation(len(labels)))
        known, rest = order[: len(order) // 3], order[len(order) // 3 :]
        targets = F.one_hot(labels[known]).float()
        weights = torch.linalg.solve(kernel[known][:, known] + NOISE * torch.eye(len(known)), targets)
        scores.append(100 * ((kernel[rest][:, known] @ weights).argmax(1) == labels[rest]).float().mean())
    return np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbone")
    parser.add_argument("size", type=int)
    parser.add_argument("images", type=int)
    parser.add_argument("sources", nargs="+")
    options = parser.parse_args()
    encoder = resolve({"backbone": options.backbone, "image_size": options.size}).encoder
    print("| Source | float32 | int8 | Difference | Mean cosine | Least cosine |")
    for source in options.sources:
        pool = open_source(source, labeled=True).pool
        rows = np.sort(np.random.default_rng(0).permutation(len(pool.names))[: options.images]).tolist()
        pixels = np.stack(
            [to_square(open_image(pool.read(pool.names[row])), Decoding(options.size)) for row in rows]
        )
        labels = torch.from_numpy(np.unique([pool.labels[row] for row in rows], return_inverse=True)[1])
        exact, quick = embed_pixels(encoder, pixels, exact=True), embed_pixels(encoder, pixels)
        before, after = accuracies(exact, labels).mean(), accuracies(quick, labels).mean()
        cosines = F.cosine_similarity(exact, quick)
        print(
            f"| {source} | {before:.1f} | {after:.1f} | {after - before:+.2f} "
            f"| {cosines.mean():.3f} | {cosines.min():.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
