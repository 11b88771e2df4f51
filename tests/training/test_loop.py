from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("timm", reason="needs the train extra")

import torch
from torch import nn

from station.errors import InputError
from station.learning.published import Published
from station.training import loop
from station.training.examples import Examples, Memory
from station.training.loop import Learner, Schedule, fit
from station.training.published import set_aside

LABELS = np.arange(48) % 2
LEARNED, VALIDATION = np.arange(36), np.arange(36, 48)
SCHEDULE = Schedule(epochs=4, batch=12, rate=0.01, flips=True)


def picture(number):
    return np.random.default_rng(number).integers(0, 100, (4, 4, 3), np.uint8) + np.uint8(40 * LABELS[number])


class Tiny(nn.Module):
    def __init__(self, dropout=0.3):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(48, 8), nn.Dropout(dropout), nn.Linear(8, 2))

    def forward(self, pictures):
        return self.layers(pictures.float() / 100 - 0.7)


def weights(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach()


def trained(schedule=SCHEDULE, dropout=0.3, memory=None, **options):
    network = Tiny(dropout)
    fit(network, Examples("", LABELS, picture, memory=memory or Memory()), LEARNED, VALIDATION, schedule, **options)
    return network


def test_network_learns_and_one_seed_gives_one_result():
    network = trained()
    given = network(torch.from_numpy(np.stack([picture(number) for number in VALIDATION]))).argmax(1)
    assert given.tolist() == LABELS[VALIDATION].tolist()
    assert weights(network).equal(weights(trained()))
    assert not weights(network).equal(weights(trained(replace(SCHEDULE, seed=1))))


@pytest.mark.parametrize("schedule", [SCHEDULE, replace(SCHEDULE, cosine=True)])
def test_interrupted_run_ends_with_the_weights_of_an_unbroken_one(schedule, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_S", 0)
    shown = []

    def cut_short(steps, doing):
        yield from steps[:7]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(schedule, checkpoint=tmp_path / "run.pt", progress=cut_short)
    resumed = trained(
        schedule,
        checkpoint=tmp_path / "run.pt",
        progress=lambda steps, doing: shown.append((len(steps), doing)) or steps,
    )
    assert shown == [(6, "Training, resumed after epoch 2")]
    assert weights(resumed).equal(weights(trained(schedule)))


def test_damaged_checkpoint_says_what_to_do(tmp_path):
    (tmp_path / "run.pt").write_bytes(b"PK\x03\x04half")
    with pytest.raises(InputError, match="Delete it"):
        trained(checkpoint=tmp_path / "run.pt")


def test_batch_gives_the_same_weights_in_one_pass_or_several():
    whole, parts = (weights(trained(replace(SCHEDULE, at_once=most), dropout=0)) for most in (12, 5))
    assert torch.allclose(whole, parts, atol=1e-4)


def test_most_accurate_epoch_is_kept_and_the_rate_is_cut_on_a_plateau():
    network, labels = Tiny(), torch.tensor([0, 1])
    learner = Learner(network, SCHEDULE, steps=1)
    learner.judge(torch.eye(2), labels)
    best = network.layers[1].weight.detach().clone()
    network.layers[1].weight.data += 1
    rates = []
    for _ in range(11):
        learner.judge(-torch.eye(2), labels)
        rates.append(learner.optimiser.param_groups[0]["lr"])
    assert rates == pytest.approx([0.01] * 10 + [0.001])
    assert learner.best["layers.1.weight"].equal(best)


def test_pictures_beyond_the_memory_limit_are_read_again_with_the_same_result():
    memory = Memory(limit=10 * picture(0).nbytes)
    assert weights(trained(memory=memory)).equal(weights(trained()))
    assert sum(memory.get("", number) is not None for number in range(48)) == 10


def test_validation_comes_out_of_the_training_part_in_whole_groups():
    groups = np.arange(48) // 3
    learned, validation = set_aside(LEARNED, LABELS, groups, Published(), seed=0)
    assert len(validation) == 6
    assert sorted([*learned, *validation]) == LEARNED.tolist()
    assert not set(groups[learned]) & set(groups[validation])
