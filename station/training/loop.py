"""The one training loop. Every epoch has its own seed, so a resumed run ends with the weights of an unbroken one."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import CosineAnnealingLR, ReduceLROnPlateau

from station.errors import InputError
from station.files import replacing
from station.learning.groups import FLIPS, Numbers
from station.learning.progress import Progress, silently
from station.training.examples import Examples, Row

SAVE_EVERY_S = 30.0
"""A checkpoint takes up to a gigabyte, so quick epochs do not each write one."""
# A pass takes about 1.5 GB on a CPU. A GPU would idle on so little, so it gets one such share for each 3 GB.
_GPU_BYTES_A_SHARE, _MOST_SHARES = 3e9, 8


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    seed: int = 0
    l2: float = 0.0
    """On the dense layers, as Keras counts it: this times the sum of squares is added to the loss."""
    cosine: bool = False
    smoothing: float = 0.0
    flips: bool = False
    at_once: int = 1024
    """The most pictures in one pass on a CPU. A larger batch adds up the gradients of several passes."""

    def pass_size(self) -> int:
        memory = torch.cuda.get_device_properties().total_memory if best_device().type == "cuda" else 0
        return min(self.batch, self.at_once * int(np.clip(memory // _GPU_BYTES_A_SHARE, 1, _MOST_SHARES)))


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Learner:
    """A network with all that changes while it learns."""

    def __init__(self, network: nn.Module, schedule: Schedule, steps: int) -> None:
        self.network, self.schedule = network, schedule
        dense = {one for layer in network.modules() if isinstance(layer, nn.Linear) for one in layer.parameters()}
        learning = [one for one in network.parameters() if one.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [one for one in learning if one in dense], "weight_decay": 2 * schedule.l2},
            {"params": [one for one in learning if one not in dense]},
        ]
        self.optimiser = torch.optim.Adam(groups, schedule.rate, betas=(0.9, 0.999), eps=1e-7, fused=True)
        self.cosine = CosineAnnealingLR(self.optimiser, steps)
        self.plateau = ReduceLROnPlateau(self.optimiser, factor=0.1, patience=10)
        self.epoch = 0
        self.best: dict[str, Tensor] = {}
        self.best_score = (-1.0, 0.0)

    def step(self, inputs: Row, labels: Tensor) -> None:
        self.optimiser.zero_grad()
        passes = -(-len(labels) // self.schedule.pass_size())
        for *part, own in zip(*(whole.tensor_split(passes) for whole in (*inputs, labels)), strict=True):
            loss = nn.functional.cross_entropy(
                self.network(*part), own, reduction="sum", label_smoothing=self.schedule.smoothing
            )
            if not loss.isfinite():
                raise InputError("Training has diverged: its loss is no longer a number. Lower the recipe's rate.")
            torch.autograd.backward(loss / len(labels))
        self.optimiser.step()
        if self.schedule.cosine:
            self.cosine.step()

    def judge(self, logits: Tensor, labels: Tensor) -> None:
        """Take in an epoch's validation. Of two equally accurate epochs, the one with the lower loss is better."""
        loss = float(nn.functional.cross_entropy(logits, labels))
        self.plateau.step(loss)
        if (score := (float((logits.argmax(1) == labels).float().mean()), -loss)) > self.best_score:
            self.best_score = score
            self.best = {name: values.to("cpu", copy=True) for name, values in self._weights().items()}

    def _weights(self) -> dict[str, Tensor]:
        frozen = {name for name, one in self.network.named_parameters() if not one.requires_grad}
        return {name: values for name, values in self.network.state_dict().items() if name not in frozen}

    def _parts(self) -> dict[str, Any]:
        return {"optimiser": self.optimiser, "cosine": self.cosine, "plateau": self.plateau}

    def save(self, path: Path) -> None:
        state: dict[str, Any] = {"epoch": self.epoch, "weights": self._weights()}
        if self.epoch < self.schedule.epochs:
            state |= {name: part.state_dict() for name, part in self._parts().items()}
            state |= {"best": self.best, "best_score": self.best_score}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path, durable=False) as partial:
                torch.save(state, partial)
        except (OSError, RuntimeError) as error:
            raise InputError(f"Cannot write the checkpoint {path}: {error}. Make room, and start again.") from None

    def load(self, path: Path) -> None:
        try:
            state = torch.load(path, "cpu", weights_only=True)
        except OSError, RuntimeError, EOFError, pickle.UnpicklingError:
            raise InputError(f"The checkpoint {path} is damaged. Delete it, and start again.") from None
        self.epoch = state["epoch"]
        self.network.load_state_dict(state["weights"], strict=False)
        if self.epoch < self.schedule.epochs:
            self.best, self.best_score = state["best"], state["best_score"]
            for name, part in self._parts().items():
                part.load_state_dict(state[name])


def fit(
    network: nn.Module,
    examples: Examples,
    learned: Numbers,
    validation: Numbers,
    schedule: Schedule,
    checkpoint: Path | None = None,
    progress: Progress = silently,
    doing: str = "Training",
) -> None:
    """Train in place, going on from `checkpoint` if it exists. With no validation, the last epoch's weights stay."""
    device = best_device()
    torch.backends.cudnn.deterministic = True
    batches = -(-len(learned) // schedule.batch)
    learner = Learner(network.to(device), schedule, schedule.epochs * batches)
    if checkpoint and checkpoint.exists():
        learner.load(checkpoint)
        doing = f"{doing}, resumed after epoch {learner.epoch}"
    saved = monotonic()
    steps = list(product(range(learner.epoch, schedule.epochs), range(batches)))
    stream: Iterator[tuple[Row, Tensor]] = iter(())
    for epoch, batch in progress(steps, doing) if steps else ():
        if batch == 0:
            rng = np.random.default_rng([schedule.seed, epoch])
            torch.manual_seed(int(rng.integers(2**32)))
            stream = examples.batches(np.array_split(rng.permutation(learned), batches), device)
            network.train()
        inputs, labels = next(stream)
        learner.step((_flipped(inputs[0], rng),) if schedule.flips else inputs, labels)
        if batch < batches - 1:
            continue
        if len(validation):
            logits = ask(network, network, examples, validation, schedule)
            learner.judge(logits, torch.from_numpy(examples.labels[validation]))
        learner.epoch = epoch + 1
        if last := learner.epoch == schedule.epochs:
            network.load_state_dict(learner.best, strict=False)
        if checkpoint and (last or monotonic() - saved >= SAVE_EVERY_S):
            learner.save(checkpoint)
            saved = monotonic()
    network.zero_grad()
    network.eval().cpu()


@torch.no_grad()
def ask(
    network: nn.Module, question: Callable[..., Tensor], examples: Examples, numbers: Numbers, schedule: Schedule
) -> Tensor:
    """What the network, or one of its methods, gives for these examples."""
    device = best_device()
    network.to(device).eval()
    parts = np.array_split(numbers, -(-len(numbers) // schedule.pass_size()))
    return torch.cat([question(*inputs).cpu() for inputs, _ in examples.batches(parts, device)])


def _flipped(pictures: Tensor, rng: np.random.Generator) -> Tensor:
    ways = [FLIPS[way] for way in rng.integers(len(FLIPS), size=len(pictures))]
    axes = [[axis for axis, along in enumerate(way) if along.step] for way in ways]
    return torch.stack([picture.flip(own) for picture, own in zip(pictures, axes, strict=True)])
