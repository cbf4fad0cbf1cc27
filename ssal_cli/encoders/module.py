"""A backbone behind the preprocessing that it expects."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssal_cli.compute.devices import autocast

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resizing(side: int, size: int) -> Tensor:
    """Bicubic resizing as a matrix. It is quicker, and exact in runtimes that have no antialiasing."""
    identity = torch.eye(side)[None, None]
    return F.interpolate(identity, (size, side), mode="bicubic", antialias=side > size)[0, 0]


def at_size(pixels: Tensor, size: int) -> Tensor:
    """Square images as floats of this size. Those that shrink are rounded to bytes, as in training."""
    side, pixels = pixels.shape[-1], pixels.float()
    if side == size:
        return pixels
    matrix = resizing(side, size).to(pixels.device)
    resized = matrix @ pixels @ matrix.T
    return resized.round_().clamp_(0, 255) if side > size else resized


class EncoderModule(nn.Module):
    """Pixels from 0 to 255, of any size, to one feature vector an image."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, body: nn.Module, size: int, mean: tuple[float, ...], deviation: tuple[float, ...]
    ) -> None:
        super().__init__()
        self.body, self.size = body.to(memory_format=torch.channels_last), size  # type: ignore[call-overload]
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
        return self.body(images.to(precision, memory_format=torch.channels_last)).float()

    def _resize(self, images: Tensor) -> Tensor:
        key = side, device = images.shape[-1], images.device
        if side == self.size:
            return images
        if key not in self._resizings:
            self._resizings[key] = resizing(side, self.size).to(device)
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
