"""Wide residual networks (Zagoruyko and Komodakis, 2016), as semi-supervised papers use them."""

from torch import Tensor, nn

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.spec import PRETRAINED, WIDE_RESNET

FOUR_STAGE_DEPTH = 37


def _activation(width: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(width, eps=1e-3), nn.LeakyReLU(0.1, inplace=True))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = _activation(inputs)
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            _activation(outputs),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if inputs != outputs else None

    def forward(self, inputs: Tensor) -> Tensor:
        activated = self.activate(inputs)
        return self.residual(activated) + (self.shortcut(activated) if self.shortcut else inputs)


class WideResNet(nn.Sequential):
    """Three stages; depth 37 is WRN-28 with a fourth, for images of 96 pixels."""

    def __init__(self, depth: int, widen: int) -> None:
        stages, blocks = (4, 4) if depth == FOUR_STAGE_DEPTH else (3, (depth - 4) // 6)
        if depth != FOUR_STAGE_DEPTH and (depth < 10 or depth % 6 != 4):
            raise UsageError(f"A wide ResNet is 10, 16, 22, 28, ... or 37 layers deep, not {depth}.")
        width = 16
        layers: list[nn.Module] = [nn.Conv2d(3, width, 3, padding=1, bias=False)]
        for stage in range(stages):
            for block in range(blocks):
                layers.append(Block(width, 16 * widen << stage, stride=2 if stage and not block else 1))
                width = 16 * widen << stage
        super().__init__(*layers, _activation(width), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, 0.1, mode="fan_out")


class WideResNetEncoder(Encoder):
    half_precision = always_at_hand = True

    def build(self, drop_path: float) -> EncoderModule:
        match = WIDE_RESNET.fullmatch(self.spec.name)
        assert match
        body = WideResNet(*map(int, match.groups()))
        if self.spec.weights == PRETRAINED:
            raise self._never_pretrained()
        if self.spec.weights_file:
            self._load_weights_file(body)
        return EncoderModule(body, self.spec.size, (0.5,) * 3, (0.25,) * 3, channels_last=True)

    def pretrained_identity(self) -> str:
        raise self._never_pretrained()

    def _never_pretrained(self) -> UsageError:
        return UsageError(f"{self.spec.name} has no pretrained weights. Use --tune full, or --weights FILE.")
