"""A backbone behind the preprocessing that it expects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ssal_cli.compute.devices import autocast
from ssal_cli.encoders.pixels import resizing


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """So that layers without stored weights start the same each time. The caller's generator is kept."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def at_size(pixels: Tensor, size: int) -> Tensor:
    """Square images as floats of this size. Those that shrink are rounded to bytes, as in training."""
    side, pixels = pixels.shape[-1], pixels.float()
    if side == size:
        return pixels
    matrix = torch.from_numpy(resizing(side, size)).to(pixels.device)
    resized = matrix @ pixels @ matrix.T
    return resized.round_().clamp_(0, 255) if side > size else resized


class EncoderModule(nn.Module):
    """Pixels from 0 to 255, of any size, to one feature vector an image."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        body: nn.Module,
        size: int,
        mean: Sequence[float],
        deviation: Sequence[float],
        channels_last: bool = False,
    ) -> None:
        """`body` gets pixels from 0 to 1, less `mean`, over `deviation`, at `size`.

        `channels_last` is quicker, but breaks code that takes a `view` of a convolution's output.
        """
        super().__init__()
        self._channels_last = channels_last
        self.body, self.size = body.to(memory_format=self._layout), size  # type: ignore[call-overload]
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(-1, 1, 1))
        self._resizings: dict[tuple[int, torch.device], Tensor] = {}
        self._attention: list[Any] = [
            layer for layer in body.modules() if getattr(layer, "fused_attn", False)
        ]
        if is_plain_transformer(body) and body.global_pool == "token":
            for layer in ("attn.proj", "norm2"):
                body.blocks[-1].get_submodule(layer).register_forward_pre_hook(_class_token)  # type: ignore[index, union-attr]
        with torch.no_grad():
            self.width: int = self.eval()(torch.zeros(1, 3, size, size)).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        images = self._resize((images - self.mean) / self.deviation)
        precision = next(self.body.parameters()).dtype
        half = precision != torch.float32 or torch.is_autocast_enabled("cpu")
        for layer in self._attention:
            # In bfloat16 the CPU's fused kernel is 3 times slower than two products, and 7 with gradient.
            layer.fused_attn = not (images.is_cpu and half)
        return self.body(images.to(precision, memory_format=self._layout)).float()

    @property
    def _layout(self) -> torch.memory_format:
        return torch.channels_last if self._channels_last else torch.contiguous_format

    def _resize(self, images: Tensor) -> Tensor:
        key = side, device = images.shape[-1], images.device
        if side == self.size:
            return images
        if key not in self._resizings:
            self._resizings[key] = torch.from_numpy(resizing(side, self.size)).to(device)
        with autocast(device, torch.float32):
            return self._resizings[key] @ images @ self._resizings[key].T


def is_plain_transformer(body: Any) -> bool:
    """timm's own vision transformer. Asked by name, since importing timm takes seconds."""
    kind = type(body)
    if (kind.__module__, kind.__name__) != ("timm.models.vision_transformer", "VisionTransformer"):
        return False
    return type(body.blocks[-1]).__name__ == "Block"


def _class_token(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Nothing reads the other tokens after the last block, so they skip three quarters of it."""
    return inputs[0][:, :1]
