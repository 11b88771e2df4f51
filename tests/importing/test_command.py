"""What the import says, asks, refuses and writes."""

import shlex
import shutil

import cv2
import numpy as np
import onnx
import pytest
import torch
from torch import nn

from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.grading.manifest import RUN_KEY
from station.learning.data import read_data
from station.simulator.slabs import spoil
from station.status import Status
from tests.bundles import fixed_member
from tests.importing.foreign import Variant, Wrapped, export, export_torch, red_slab

PLAIN = Variant(order="B,A,C")


class Then(nn.Module):
    """The trained network, with something done before or after it."""

    def __init__(self, after=lambda logits: logits, before=lambda pictures: pictures):
        super().__init__()
        self.network, self.before, self.after = Wrapped(PLAIN), before, after

    def forward(self, pictures):
        return self.after(self.network(self.before(pictures)))


@pytest.fixture
def net(tmp_path):
    return export(PLAIN, tmp_path / "net.onnx")


def remade(pictures, folder, change):
    for path in pictures.glob("*/*"):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / path.relative_to(pictures)), change(cv2.imread(str(path))))
    return folder


def test_evidence_is_printed_and_the_bundle_is_whole(run_import, net, tmp_path):
    reply = run_import(net)

    assert "float32 [1, 3, 64, 128]" in reply.out
    assert "of 36 right" in reply.out
    bundle = load_bundle(tmp_path / "bundle")
    assert bundle.hash[:12] in reply.out
    stamps = {entry.key: entry.value for entry in onnx.load(bundle.folder / "net.onnx").metadata_props}
    assert stamps[RUN_KEY] == bundle.manifest.run
    assert read_data(bundle.folder / "reference").counts == {"A": 12, "B": 12, "C": 12}
    report = (bundle.folder / "report.html").read_text()
    assert "B,A,C" in report
    assert "Which grades get confused" in report
    assert "learned from" not in report
    dark = spoil(red_slab("A", 1), "lamp failure")
    assert Grader(bundle, "cpu").grade(dark, Policy()).status is Status.BAD_PICTURE


def test_too_few_slabs_write_nothing_until_flags_are_given(run_import, net, tmp_path):
    # Four slabs cannot beat chance, however good the network is and however often they are photographed.
    few = tmp_path / "few"
    for seed, grade in enumerate("ABCA", 1000):
        (few / grade).mkdir(parents=True, exist_ok=True)
        for shot in range(4):
            cv2.imwrite(str(few / grade / f"{seed}-{shot}.bmp"), red_slab(grade, seed) + shot * np.uint8([1, 0, 0]))

    asked = run_import(net, images=few)
    assert asked.status == 1
    assert "cannot tell" in asked.err
    assert {path.name for path in tmp_path.iterdir()} == {"few", "net.onnx"}

    offered = shlex.split(" ".join(run_import(net, "--json", images=few).json["likeliest_flags"]))
    told = run_import(net, *offered, "--json", images=few)
    assert told.status == 0
    assert told.settings()[offered[0].removeprefix("--")]["basis"] == "flag"


def test_untrained_network_is_not_given_settings_and_the_older_bundle_stays(run_import, net, tmp_path):
    before = run_import(net, "--json").json["model"]
    torch.manual_seed(1)
    untrained = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(512, 3))

    reply = run_import(export_torch(untrained, PLAIN, tmp_path / "untrained.onnx"), "--json")

    assert (reply.status, reply.json["ok"]) == (1, False)
    assert {reply.settings()[name]["basis"] for name in ("colours", "scaling", "order")} == {"cannot tell"}
    assert "not clearly better than chance" in reply.json["members"][0]["warnings"][0]
    assert "To take what did best" not in reply.err
    assert load_bundle(tmp_path / "bundle").hash == before


def test_colour_order_that_changes_no_answer_needs_no_question(run_import, tmp_path):
    def green_only(pictures):
        return pictures[:, 1:2] * torch.tensor([1 / 0.75 / 0.985, 1, 0.48 / 0.75 / 0.985]).view(1, 3, 1, 1)

    reply = run_import(export_torch(Then(before=green_only), PLAIN, tmp_path / "net.onnx"), "--json")

    assert reply.status == 0
    assert reply.settings()["colours"]["basis"] == "no difference"


def test_square_network_that_learned_upright_slabs_is_shown_them_upright(run_import, pictures, tmp_path):
    class Square(Variant):
        size = (128, 128)

    def lay_down(upright):
        return nn.functional.avg_pool2d(upright.transpose(2, 3).flip(3), (2, 1))

    upright = remade(pictures, tmp_path / "upright", lambda slab: cv2.rotate(slab, cv2.ROTATE_90_COUNTERCLOCKWISE))
    reply = run_import(export_torch(Then(before=lay_down), Square(), tmp_path / "net.onnx"), "--json", images=upright)

    assert (reply.settings()["pose"]["value"], reply.settings()["pose"]["basis"]) == ("upright", "pictures")


def test_flag_for_one_file_is_obeyed_with_a_warning_if_the_pictures_disagree(run_import, net, tmp_path):
    other = shutil.copy(net, tmp_path / "other.onnx")
    wrong = ["--order", "other.onnx=A,B,C", "--colours", "rgb", "--scaling", "0..1"]

    first, second = run_import(net, other, *wrong, "--json").json["members"]

    assert first["warnings"] == []
    assert "speak against the flags: --order B,A,C" in " ".join(second["warnings"])
    orders = [member.order for member in load_bundle(tmp_path / "bundle").manifest.members]
    assert orders == [("B", "A", "C"), ("A", "B", "C")]


def test_batch_that_cannot_be_undone_is_filled_with_copies(run_import, tmp_path):
    network = Then(after=lambda logits: logits + torch.arange(4.0)[:, None])
    reply = run_import(export_torch(network, Variant(batch=4), tmp_path / "net.onnx"), "--json")

    assert reply.json["accuracy"] > 0.8
    assert "each slab costs as much as 4" in reply.json["members"][0]["notes"][0]


def test_scores_are_found_among_other_outputs(run_import, tmp_path):
    network = Then(after=lambda logits: (logits.repeat(1, 5), logits, logits.softmax(1)))
    reply = run_import(export_torch(network, PLAIN, tmp_path / "net.onnx"), "--json")
    assert reply.json["accuracy"] > 0.8


def test_second_head_must_be_named(run_import, tmp_path):
    network = Then(after=lambda logits: (logits.flip(1), logits))
    file = export_torch(network, PLAIN, tmp_path / "net.onnx", output_names=["aux", "main"])

    assert "aux, main. Name one with --scores" in run_import(file).err
    assert run_import(file, "--scores", "main", "--json").settings()["order"]["value"] == "B,A,C"


def test_sigmoid_outputs_are_not_taken_for_logits_unasked(run_import, tmp_path):
    reply = run_import(export_torch(Then(after=torch.sigmoid), PLAIN, tmp_path / "net.onnx"), "--json")
    assert (reply.status, reply.settings()["output"]["basis"]) == (1, "cannot tell")


def test_softmax_applied_twice_is_pointed_out(run_import, tmp_path):
    network = Then(after=lambda logits: logits.softmax(1).softmax(1))
    reply = run_import(export_torch(network, PLAIN, tmp_path / "net.onnx"), "--json")
    assert "softmax is applied twice" in " ".join(reply.json["members"][0]["warnings"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scaling 0..2", "give one of 0..255, 0..1"),
        ("--order A,B", "list each of A,B,C once"),
        ("--colours nett.onnx=RGB", "nett.onnx is not among the files"),
        ("--colours RGB --colours BGR", "given twice"),
        ("--size 224x224", "does not fit --size 224x224"),
        ("--layout NHWC", "does not fit --layout NHWC"),
        ("--output probabilities", "are not probabilities"),
        ("--step sharpen", "give one of box-blur"),
        ("missing.onnx", "is not a file"),
        ("elsewhere/net.onnx", "members of the same name"),
    ],
)
def test_wrong_flag_is_explained(run_import, net, flags, words):
    reply = run_import(net, *flags.split())
    assert (reply.status, reply.out) == (2, "")
    assert words in reply.err


def test_network_with_other_grades_is_refused(run_import, tmp_path):
    (tmp_path / "four.onnx").write_bytes(fixed_member([0.25] * 4))
    assert "gives 4 outputs, but the pictures have 3 grades" in run_import(tmp_path / "four.onnx").err


def test_network_for_grey_pictures_is_refused(run_import, net):
    model = onnx.load_from_string(fixed_member([0.5, 0.25, 0.25]))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 1
    onnx.save(model, net)
    assert "not a batch of pictures with three colours" in run_import(net).err


def test_network_that_gives_no_numbers_is_refused(run_import, net):
    net.write_bytes(fixed_member([np.nan] * 3))
    assert "not numbers, whatever the settings" in run_import(net).err


def test_out_never_replaces_the_files_being_imported(run_import, net, tmp_path):
    assert "Give another --out" in run_import(net, out=tmp_path).err
    assert net.exists()


def lead_outside(file, side):
    model = onnx.load(file, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = "../weights.bin" if entry.key == "location" else entry.value
    file.write_bytes(model.SerializeToString())
    side.rename(file.parent.parent / side.name)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file, side: side.unlink(), "weights.bin, which is missing"),
        (lambda file, side: side.write_bytes(side.read_bytes()[:-100]), "does not hold the weights"),
        (lambda file, side: side.symlink_to(side.rename(file.parent.parent / "moved.bin")), "leads outside"),
        (lead_outside, "leads outside"),
    ],
    ids=["missing", "truncated", "link", "path"],
)
def test_bad_side_file_is_refused(run_import, net, tmp_path, damage, words):
    file = tmp_path / "delivery" / "net.onnx"
    file.parent.mkdir()
    onnx.save(onnx.load(net), file, save_as_external_data=True, location="weights.bin")
    damage(file, file.with_name("weights.bin"))

    reply = run_import(file)

    assert reply.status == 2
    assert words in reply.err
