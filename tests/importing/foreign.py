"""Networks as an integrator would hand them over: trained in torch or Keras, and exported by that framework.

Each framework trains once. A variant takes those weights, with its scaling and colour order multiplied into the
first layer and its class order into the last. The scalings are written out here, apart from the station's own table.
"""

import copy
import os
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from torch import nn

from station.simulator.slabs import GRADES, draw_slab

# Keras reads both when it is imported, and would otherwise write its settings into the home folder.
os.environ["KERAS_BACKEND"] = "torch"
os.environ["KERAS_HOME"] = tempfile.gettempdir()
import keras

WIDTH, HEIGHT = 128, 64
# Red, green and blue: what is subtracted from pixels of 0..255, and what they are then divided by.
SCALINGS = {
    "0..255": (np.zeros(3), np.ones(3)),
    "0..1": (np.zeros(3), np.full(3, 255)),
    "-1..1": (np.full(3, 127.5), np.full(3, 127.5)),
    "imagenet": (255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])),
    "caffe": (np.array([123.68, 116.779, 103.939]), np.ones(3)),
}
_MEAN, _SPREAD = np.array([175, 130, 85]), 20


@dataclass(frozen=True)
class Variant:
    framework: str = "torch"
    layout: str = "NCHW"
    colours: str = "RGB"
    scaling: str = "0..1"
    output: str = "logits"
    order: str = "A,B,C"
    batch: int | None = 1
    pixels: str = "float32"
    any_size: bool = False
    side_file: bool = False
    pose: str = "lying"

    def __str__(self):
        extras = ["any-size"] * self.any_size + ["side-file"] * self.side_file + [self.pose] * (self.pose != "lying")
        parts = [self.framework, self.layout, self.colours, self.scaling, self.output, self.order.replace(",", "")]
        return "-".join([*parts, f"batch-{self.batch or 'any'}", self.pixels, *extras])

    @property
    def size(self):
        return (WIDTH, HEIGHT) if self.pose == "lying" else (HEIGHT, WIDTH)

    @property
    def settings(self):
        own = {name: getattr(self, name) for name in ("layout", "pose", "colours", "scaling", "output", "order")}
        return own | {"size": "{}x{}".format(*self.size)}


def red_slab(grade, seed):
    """A drawn slab in a stone with colour enough for red and blue to differ."""
    return cv2.multiply(cv2.resize(draw_slab(grade, seed), (512, 256), interpolation=cv2.INTER_AREA), (0.5, 0.75, 1, 0))


def shrunk(slabs):
    """Batch x height x width x RGB, as the networks were trained."""
    small = [cv2.resize(slab, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)[..., ::-1] for slab in slabs]
    return ((np.stack(small) - _MEAN) / _SPREAD).astype(np.float32)


@cache
def _lesson():
    slabs = (red_slab(grade, seed) for seed in range(30) for grade in GRADES)
    return torch.from_numpy(shrunk(slabs)), torch.arange(90) % 3


def _fit(network, forward):
    pictures, labels = _lesson()
    steps = 120
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        picked = torch.randint(len(labels), (18,))
        batch = pictures[picked].flip([axis for axis in (1, 2) if torch.rand(()) < 0.5])
        optimiser.zero_grad()
        nn.functional.cross_entropy(forward(batch), labels[picked]).backward()
        optimiser.step()
        schedule.step()


@cache
def torch_network():
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 4, 2), nn.BatchNorm2d(8), nn.ReLU()),
        *(nn.Conv2d(8, 16, 3, 2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, 2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3)),
    )
    _fit(network, lambda batch: network(batch.permute(0, 3, 1, 2)))
    return network.eval()


def _keras_layers(variant):
    layers = keras.layers
    stack = [keras.Input((HEIGHT, WIDTH, 3))]
    for filters, side in ((8, 4), (16, 3), (16, 3)):
        stack += [layers.Conv2D(filters, side, 2), layers.BatchNormalization(momentum=0.9), layers.ReLU()]
    activation = "softmax" if variant.output == "probabilities" else None
    return keras.Sequential([*stack, layers.GlobalAveragePooling2D(), layers.Dense(3, activation)])


@cache
def keras_network():
    keras.utils.set_random_seed(0)
    network = _keras_layers(Variant())
    _fit(network, lambda batch: network(batch, training=True))
    return network


def _first_layer(kernel, bias, variant):
    """The same layer (height x width x RGB x filter) for the variant's pixels."""
    mean, spread = SCALINGS[variant.scaling]
    bias = bias + np.einsum("hwcf,c->f", kernel, (mean - _MEAN) / _SPREAD)
    kernel = (kernel * (spread / _SPREAD)[:, None])[:, :, :: 1 if variant.colours == "RGB" else -1]
    return kernel.astype(np.float32), bias.astype(np.float32)


def _outputs(variant):
    return [GRADES.index(grade) for grade in variant.order.split(",")]


class Wrapped(nn.Module):
    def __init__(self, variant):
        super().__init__()
        self.variant, self.layers = variant, copy.deepcopy(torch_network())
        first, last = self.layers[0], self.layers[-1]
        kernel, bias = _first_layer(first.weight.data.permute(2, 3, 1, 0).numpy(), first.bias.data.numpy(), variant)
        first.weight.data = torch.from_numpy(kernel).permute(3, 2, 0, 1).contiguous()
        first.bias.data = torch.from_numpy(bias)
        last.weight.data, last.bias.data = last.weight.data[_outputs(variant)], last.bias.data[_outputs(variant)]

    def forward(self, pictures):
        pictures = pictures.float() if self.variant.pixels == "uint8" else pictures
        pictures = pictures.permute(0, 3, 1, 2) if self.variant.layout == "NHWC" else pictures
        logits = self.layers(pictures.transpose(2, 3).flip(3) if self.variant.pose == "upright" else pictures)
        return logits.softmax(1) if self.variant.output == "probabilities" else logits


def export_torch(network, variant, path, **options):
    width, height = variant.size
    shape = (3, height, width) if variant.layout == "NCHW" else (height, width, 3)
    example = torch.zeros((variant.batch or 2, *shape), dtype=getattr(torch, variant.pixels))
    axes = {} if variant.batch else {0: "batch"}
    if variant.any_size:
        axes |= dict(zip((2, 3) if variant.layout == "NCHW" else (1, 2), ("height", "width"), strict=True))
    network = network.half() if variant.pixels == "float16" else network
    # The newer exporter is slower, and is the one that writes side files.
    options |= {"dynamo": variant.side_file, "verbose": False, "dynamic_axes": {"x": axes} if axes else None}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.eval(), (example,), path, input_names=["x"], **options)
    return path


def export(variant, path):
    if variant.framework == "torch":
        return export_torch(Wrapped(variant), variant, path)
    with warnings.catch_warnings(action="ignore"):
        weights, network = keras_network().get_weights(), _keras_layers(variant)
        head = [weights[-2][:, _outputs(variant)], weights[-1][_outputs(variant)]]
        network.set_weights([*_first_layer(*weights[:2], variant), *weights[2:-2], *head])
        network(np.zeros((variant.batch or 1, HEIGHT, WIDTH, 3), np.float32))
        signature = [keras.InputSpec(shape=(variant.batch, HEIGHT, WIDTH, 3), dtype="float32")]
        network.export(str(path), format="onnx", verbose=False, input_signature=signature)
    return path


def own_answers(framework, slabs):
    """The probabilities of A, B and C as the framework itself computes them."""
    batch = torch.from_numpy(shrunk(slabs))
    with torch.no_grad():
        logits = torch_network()(batch.permute(0, 3, 1, 2)) if framework == "torch" else keras_network()(batch)
    return logits.softmax(1).numpy()
