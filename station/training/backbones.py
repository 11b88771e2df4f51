"""The published networks' convolutions, cut into named parts that can be tapped or frozen."""

from dataclasses import dataclass

from torch import nn

from station.learning.published import WEIGHTS
from station.training.networks import timm_network


@dataclass(frozen=True)
class Part:
    name: str
    stage: int
    """From 1 to 5: what freezing counts."""
    channels: int
    layers: nn.Module


def as_keras_starts(layers: nn.Module) -> None:
    """Glorot's uniform kernels and zero biases. With torch's smaller default, AlexNet hardly starts to learn."""
    for layer in layers.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)


def alexnet(tcnn: bool) -> list[Part]:
    """Five convolutions, or the TCNN's seven, of which the first four have batch norm."""
    widths = (3, 64, 192, 384, 384, 384, 256, 256) if tcnn else (3, 64, 192, 384, 256, 256)
    parts = []
    for number in range(1, len(widths)):
        side, stride = {1: (11, 4), 2: (5, 1)}.get(number, (3, 1))
        layers = nn.Sequential(nn.Conv2d(widths[number - 1], widths[number], side, stride, side // 2))
        if tcnn and number <= 4:
            layers.append(nn.BatchNorm2d(widths[number]))
        layers.append(nn.ReLU(inplace=True))
        if number in (1, 2, len(widths) - 1):
            layers.append(nn.MaxPool2d(3, 2, 1))
        as_keras_starts(layers)
        parts.append(Part(f"conv{number}", min(number, 5), widths[number], layers))
    return parts


def resnet50(imagenet: bool) -> list[Part]:
    at = timm_network(WEIGHTS["resnet50"], pretrained=imagenet).get_submodule
    stem = Part("stage1", 1, 64, nn.Sequential(at("conv1"), at("bn1"), at("act1"), at("maxpool")))
    return [stem, *(Part(f"stage{stage}", stage, 64 << stage, at(f"layer{stage - 1}")) for stage in range(2, 6))]


def densenet121(imagenet: bool) -> list[Part]:
    features = timm_network(WEIGHTS["densenet121"], pretrained=imagenet).get_submodule("features")

    def chain(*names: str) -> nn.Module:
        return nn.Sequential(*map(features.get_submodule, names))

    return [
        Part("stem", 1, 64, chain("conv0", "norm0", "pool0")),
        Part("block1", 2, 256, chain("denseblock1")),
        Part("block2", 3, 512, chain("transition1", "denseblock2")),
        Part("transition2", 4, 256, chain("transition2")),
        Part("block3", 4, 1024, chain("denseblock3")),
        Part("block4", 5, 1024, chain("transition3", "denseblock4", "norm5")),
    ]
