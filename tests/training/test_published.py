import shutil

import numpy as np
import pytest

pytest.importorskip("timm", reason="needs the train extra")

import torch

from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.imaging.pictures import read_picture
from station.learning.data import read_data
from station.learning.published import TAPS
from station.learning.recipe import load_recipe
from station.learning.retraining.earlier import take_apart
from station.training import backbones, fitting
from station.training.classifiers import build
from station.training.examples import Memory, slab_examples, with_copies
from station.training.networks import timm_network
from station.training.published import train_member
from station.training.train import train
from tests.commands import station
from tests.slabs import write_slabs

WIDTHS = {
    "alexnet": 256,
    "resnet50": 2048,
    "densenet121": 1024,
    "alexnet-tcnn": 640,
    "resnet50-tcnn": 3072,
    "densenet121-tcnn": 2048,
    "small-cnn": 139_392,
}


@pytest.fixture(scope="module")
def slabs(tmp_path_factory):
    return write_slabs(tmp_path_factory.mktemp("slabs"), each=6)


def shapes_only(member):
    with torch.device("meta"):
        return build(member, 3, imagenet=False).eval()


@pytest.mark.parametrize(("name", "width"), WIDTHS.items())
def test_published_feature_widths_hold_at_the_published_size(name, width):
    (member,) = load_recipe(name).members
    network = shapes_only(member)
    first_dense = next(layer for layer in network.modules() if isinstance(layer, torch.nn.Linear))
    assert (member.size, first_dense.in_features) == ((1024, 512), width)
    assert network(torch.zeros((2, 512, 1024, 3), dtype=torch.uint8, device="meta")).shape == (2, 3)


def test_each_tap_joins_its_own_map_to_the_final_one():
    member = load_recipe("alexnet").members[0]
    widths = {
        tap: shapes_only(member.model_copy(update={"network": network, "tap": tap})).width
        for network, taps in TAPS.items()
        for tap in taps[1:]
    }
    assert widths == {"conv3": 640, "conv4": 640, "stage3": 2560, "block2": 1536, "transition2": 1280}


@pytest.mark.parametrize("name", ["resnet50", "densenet121"])
def test_parts_in_turn_compute_what_the_whole_backbone_does(name, monkeypatch):
    whole, maps = timm_network(name).eval(), torch.rand(1, 3, 32, 32)
    monkeypatch.setattr(backbones, "timm_network", lambda *_, **__: whole)
    with torch.no_grad():
        expected = whole.forward_features(maps)
        for part in getattr(backbones, name)(imagenet=True):
            maps = part.layers(maps)
    assert torch.allclose(maps, expected)


def test_recipes_default_to_the_published_values():
    plain, tcnns = list(WIDTHS)[:3], list(WIDTHS)[3:6]
    ensembles = {"e1": plain, "e2": plain + tcnns, "e3": tcnns, "e4": tcnns[1:]}
    for name, names in (ensembles | {name: [name] for name in plain + tcnns}).items():
        recipe = load_recipe(name)
        assert set(recipe.members) == {load_recipe(one).members[0] for one in names}
        own = recipe.published
        assert (recipe.epochs, own.batch, own.rate, own.l2, own.freeze, own.keep) == (100, 32, 1e-4, 1e-5, 0, "best")
    small = load_recipe("small-cnn")
    assert (small.epochs, small.published.batch, small.published.rate) == (30, 16, 1e-3)
    assert small.published.filtered_copies


def test_every_published_network_trains_exports_agrees_with_onnx_and_grades_on_the_line(slabs, tmp_path, monkeypatch):
    recipe, small = load_recipe("e2", "64x32", 1, textures="none"), load_recipe("small-cnn", "64x32")
    recipe = recipe.model_copy(
        update={
            "members": recipe.members + small.members,
            "published": recipe.published.model_copy(update={"imagenet": False}),
        }
    )
    data, by_torch = read_data(slabs), {}

    def note_answer(recipe, member, *others):
        trained = train_member(recipe, member, *others)
        with torch.no_grad():
            logits = trained.network(torch.from_numpy(trained.examples.read(0)[None]))
        by_torch[member.name] = logits.softmax(1)[0].tolist()
        return trained

    monkeypatch.setattr(fitting, "train_member", note_answer)
    model = tmp_path / "model"
    train(data, recipe, model)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    votes = Grader(load_bundle(model), "cpu").grade(read_picture(data.paths[0]), Policy()).votes
    assert {vote.member for vote in votes} == set(WIDTHS)
    for vote in votes:
        assert list(vote.probabilities.values()) == pytest.approx(by_torch[vote.member], abs=1e-4)
    line = station(
        *("demo", "--model", model, "--images", slabs, "--slabs", 2, "--rate", 30, "--budget-ms", 30_000, "--json")
    ).json
    shutil.rmtree(model)
    assert (line["slabs"], line["late"], line["mixed_up"]) == (2, 0, 0)
    assert line["graded"] >= 1


def test_textures_from_a_folder_are_learned_first_and_the_bundle_can_be_taken_apart_to_retrain(slabs, tmp_path):
    textures = write_slabs(tmp_path / "doku", ("duvar", "çatı", "kadife"), each=2)
    options = ("--recipe", "alexnet", "--size", "64x32", "--epochs", 1, "--textures", textures, "--filtered-copies")
    ran = station("train", slabs, "--out", tmp_path / "model", *options)
    assert ran.status == 0, ran.err
    assert ran.err.index("Teaching alexnet textures") < ran.err.index("Training alexnet")
    bundle = load_bundle(tmp_path / "model")
    earlier = take_apart(bundle)
    slab = earlier.examples[0]
    again = earlier.ensemble.decide({"alexnet": slab.features["alexnet"][0]}, slab.readings)
    graded = Grader(bundle, "cpu").grade(read_picture(slabs / "A/0.png"), Policy())
    assert again.probabilities == pytest.approx(graded.probabilities, abs=1e-3)


@pytest.mark.parametrize("stages", [3, 5])
def test_frozen_stages_learn_nothing_and_change_no_answer(stages):
    network = build(load_recipe("densenet121-tcnn", "32x32").members[0], 2, imagenet=False).eval()
    pictures = torch.randint(0, 255, (1, 32, 32, 3), dtype=torch.uint8)
    with torch.no_grad():
        whole = network(pictures)
        network.freeze(stages)
        assert torch.allclose(network(*network.front(pictures)), whole)
    learning = [any(one.requires_grad for one in part.parameters()) for part in network.backbone]
    assert learning == [False] * 3 + [stages < 5] * 3


def test_filtered_copies_are_of_their_own_slab_and_smoother(slabs):
    data = read_data(slabs)
    examples = slab_examples(data.paths, data.labels, load_recipe("small-cnn", "256x128").members[0], (), Memory())
    numbers = with_copies(np.array([11]), len(data.paths))
    plain, blurred, eroded = (examples.read(number).astype(float) for number in numbers)
    assert examples.labels[numbers].tolist() == [1, 1, 1]
    assert np.corrcoef(plain.ravel(), blurred.ravel())[0, 1] > 0.7
    assert blurred.std() < plain.std()
    assert eroded.mean() < blurred.mean()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("e4", {"freeze": 6}, "--freeze 6 is refused"),
        ("e4", {"epochs": 0}, "at least one epoch"),
        ("e4", {"seed": -1}, "--seed -1 is out of range"),
        ("default", {"textures": "none"}, "--textures goes with a published recipe"),
    ],
)
def test_wrong_option_is_named(name, options, message):
    with pytest.raises(InputError, match=message):
        load_recipe(name, **options)


def test_unknown_tap_lists_the_choices(tmp_path):
    member = '{ name = "a", network = "resnet50", tap = "block3", size = "64x32" }'
    (tmp_path / "own.toml").write_text(f"epochs = 1\npublished = {{}}\nmembers = [{member}]")
    with pytest.raises(InputError, match='tap = "stage4" or tap = "stage3"'):
        load_recipe(str(tmp_path / "own.toml"))
