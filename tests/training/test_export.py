import numpy as np
import pytest

pytest.importorskip("timm", reason="needs the train extra")

import timm
import torch

from station.errors import InputError
from station.grading.runtime import open_session
from station.imaging.prepare import fit
from station.learning import quantise
from station.learning.recipe import MemberRecipe, load_recipe
from station.learning.trunks import pool
from station.simulator.slabs import GRADES, draw_slab
from station.training.export import export_trunk, require_agreement
from station.training.networks import Pixels, Texture

SCRATCH = MemberRecipe(name="one", network="scratch", taps=(0, 1), size="64x32")


@pytest.fixture
def random_weights(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options | {"pretrained": False}))


@pytest.fixture(scope="module")
def pictures():
    return [fit(draw_slab(grade, seed), size=(64, 32)) for grade in GRADES for seed in range(3)]


@pytest.fixture(scope="module")
def trunk(pictures):
    torch.manual_seed(0)
    return export_trunk(Texture(SCRATCH), SCRATCH.entry, pictures)


@pytest.mark.parametrize("member", load_recipe("default", "64x32").members, ids=lambda member: member.name)
def test_default_networks_export_without_their_last_stage(member, pictures, random_weights):
    network = Texture(member)
    exported = export_trunk(network, member.entry, pictures[:2])
    channels = sum(network.backbone.feature_info.channels())
    assert pool(open_session(exported.model), pictures[:1]).shape == (1, 4 * channels)
    assert len(exported.model) < 15_000_000


def test_transformer_is_built_for_its_member_s_size_and_cut_after_a_block(pictures, random_weights):
    member = load_recipe("accurate", "64x32").members[-1].model_copy(update={"taps": (0, 5)})
    exported = export_trunk(Texture(member), member.entry, pictures[:2])
    assert pool(open_session(exported.model), pictures[:1]).shape == (1, 2 * 4 * 384)
    assert len(exported.model) < 50_000_000


def test_camera_bytes_become_what_imagenet_networks_want():
    red = torch.tensor([[[[0, 0, 255]]]], dtype=torch.uint8)
    assert Pixels()(red).flatten().tolist() == pytest.approx([0.515 / 0.229, -0.456 / 0.224, -0.406 / 0.225])


def test_export_that_differs_from_its_network_is_refused(trunk, pictures):
    torch.manual_seed(1)
    with pytest.raises(InputError, match=r"one\.onnx differs from its network"):
        require_agreement(Texture(SCRATCH), trunk, pictures)


def test_unknown_network_is_named():
    with pytest.raises(InputError, match="timm has no network resnet19"):
        Texture(SCRATCH.model_copy(update={"network": "resnet19"}))


@pytest.mark.parametrize("network", ["resnet18", "vit_small_patch14_dinov2"])
def test_tap_beyond_the_last_stage_is_named(network, random_weights):
    with pytest.raises(InputError, match="has no stage 12"):
        Texture(SCRATCH.model_copy(update={"network": network, "taps": (1, 12)}))


def test_failed_download_says_what_to_check(monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(InputError, match="check the connection"):
        Texture(SCRATCH.model_copy(update={"network": "resnet18"}))


def test_int8_trunk_follows_the_exact_one(trunk, pictures):
    exact, rough = (pool(open_session(one.model), pictures) for one in (trunk, quantise.quantise(trunk, pictures)))
    assert 0 < np.linalg.norm(rough - exact) < 0.05 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("speed_up", "correlation", "chosen"),
    [(0, 0, True), (1000, 0, False), (0, 1, False)],
    ids=["both", "slow", "rough"],
)
def test_int8_is_used_only_when_it_is_quicker_and_faithful(trunk, pictures, monkeypatch, speed_up, correlation, chosen):
    monkeypatch.setattr(quantise, "MIN_SPEED_UP", speed_up)
    monkeypatch.setattr(quantise, "_MIN_CORRELATION", correlation)
    assert (quantise.quicker_of(trunk, pictures) is not trunk) == chosen
