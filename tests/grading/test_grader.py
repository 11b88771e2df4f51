import math
import threading

import numpy as np
import pytest

from station.config import Crop, Framing
from station.errors import InputError
from station.grading import runtime
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Cancel, Grader
from station.status import Status
from tests.bundles import colour_member, fixed_member, write_bundle

FRAME = np.full((532, 1032, 3), (50, 100, 200), np.uint8)
SURE = (0.8, 0.1, 0.1)


@pytest.fixture
def grader(tmp_path):
    return lambda *members, device="cpu", **manifest: Grader(
        load_bundle(write_bundle(tmp_path, members, **manifest)), device
    )


def test_decision_holds_every_vote_and_stage(grader):
    decision = grader(SURE, (0.4, 0.5, 0.1), grades=("Ekstra", "Şans", "Β΄")).grade(FRAME, Policy())
    assert (decision.grade, decision.confidence) == ("Ekstra", pytest.approx(0.6))
    assert [vote.probabilities["Şans"] for vote in decision.votes] == pytest.approx([0.1, 0.5])
    assert set(decision.timings) == {"prepare", "checks", "members"}


def test_fifty_grades_work(grader):
    assert grader(np.eye(50)[37], grades=[f"G{n}" for n in range(50)]).grade(FRAME, Policy()).grade == "G37"


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("colours", "scaling", "given"),
    [
        ("RGB", "0..1", np.array([200, 100, 50]) / 255),
        ("BGR", "-1..1", np.array([50, 100, 200]) / 127.5 - 1),
        ("RGB", "imagenet", (np.array([200, 100, 50]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
    ],
)
def test_member_gets_the_picture_as_its_entry_describes(grader, layout, colours, scaling, given):
    entry = {"layout": layout, "colours": colours, "scaling": scaling, "output": "logits"}
    decision = grader(colour_member(layout), entry=entry).grade(FRAME, Policy())
    assert list(decision.probabilities.values()) == pytest.approx(np.exp(given) / np.exp(given).sum(), abs=1e-3)


@pytest.mark.parametrize("answer", [(math.nan, 0.5, 0.5), (2, -0.5, -0.5), (0.9, 0.9, 0.9), (0.5, 0.5)])
def test_member_that_gives_no_probabilities_sends_the_slab_to_the_manual_lane(grader, answer):
    decision = grader(SURE, answer, SURE).grade(FRAME, Policy())
    assert (decision.status, decision.grade) == (Status.NO_MODEL, None)
    assert decision.fault.startswith("member-2.onnx failed")


def test_other_members_decide_without_a_failed_one_where_the_policy_allows(grader):
    decision = grader((math.nan,) * 3, SURE, SURE).grade(FRAME, Policy(min_members=2))
    assert (decision.status, decision.grade) == (Status.GRADED_BY_PART, "A")


def test_warming_finds_a_member_with_the_wrong_number_of_outputs(grader):
    with pytest.raises(InputError, match=r"gives 4 outputs, but model\.toml lists 3 grades"):
        grader((0.25,) * 4).warm()


def test_cancelling_stops_a_running_member(grader):
    cancel = Cancel()
    decision = grader(SURE, fixed_member(SURE, work=2000)).grade(
        FRAME, Policy(min_members=1), cancel=cancel, on_partial=lambda _: threading.Timer(0.01, cancel.set).start()
    )
    assert (decision.status, len(decision.votes), decision.fault) == (Status.OVER_BUDGET, 1, None)


def test_cancelled_slab_does_not_affect_the_next(grader):
    line, cancel = grader(SURE), Cancel()
    cancel.set()
    assert line.grade(FRAME, Policy(), cancel=cancel).status is Status.OVER_BUDGET
    assert line.grade(FRAME, Policy()).status is Status.GRADED


def test_partial_decisions_begin_at_the_quorum(grader):
    heard = []
    grader(SURE, SURE, SURE, SURE).grade(FRAME, Policy(min_members=2), on_partial=heard.append)
    assert [decision.reason for decision in heard] == ["graded by 2 of 4 members", "graded by 3 of 4 members"]


def test_frame_that_the_crop_does_not_fit_is_a_bad_picture(grader):
    decision = grader(SURE).grade(FRAME, Policy(), Framing(crop=Crop(x=0, y=0, width=2000, height=100)))
    assert decision.status is Status.BAD_PICTURE
    assert "outside the 1032x532 frame" in decision.reason


def test_steps_do_not_hide_a_failed_lamp(grader):
    decision = grader(SURE, steps=["level-light"], limits={"brightness": {"low": 60}}).grade(FRAME // 8, Policy())
    assert decision.refusal == "too dark"


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("driver", [False, True], ids=["no driver", "runtime falls back"])
def test_asking_for_cuda_and_getting_the_cpu_is_an_error(grader, monkeypatch, driver):
    if grader(SURE, device="auto").device == "cuda":
        pytest.skip("this machine has a GPU")
    monkeypatch.setattr(runtime, "_load_cuda", lambda: driver)
    assert grader(SURE, device="auto").device == "cpu"
    with pytest.raises(InputError, match="would run on the CPU"):
        grader(SURE, device="cuda")


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_votes_keep_the_bundles_order_whichever_member_finishes_first(grader, monkeypatch, cores):
    monkeypatch.setattr("station.grading.grader.cores", lambda: cores)
    heard = []
    line = grader(fixed_member(SURE, work=10), (0.2, 0.7, 0.1), SURE)
    decision = line.grade(FRAME, Policy(min_members=1), on_partial=heard.append)
    assert [vote.member for vote in decision.votes] == ["member-1", "member-2", "member-3"]
    assert [partial.confidence for partial in heard] == pytest.approx([0.8, 0.5])


def test_small_members_run_side_by_side(grader, monkeypatch):
    monkeypatch.setattr("station.grading.grader.cores", lambda: 2)
    line, meeting = grader(SURE, SURE), threading.Barrier(2, timeout=30)
    for member in line.members:
        monkeypatch.setattr(member, "run", lambda *given, run=member.run: (meeting.wait(), run(*given))[1])
    assert line.grade(FRAME, Policy()).status is Status.GRADED


def test_member_that_does_not_load_prints_nothing(grader, capfd):
    reshaped = colour_member().replace(b"ReduceMean", b"Upsample\0\0")
    for broken in (reshaped, colour_member().replace(b"pixels", b"pix\xff\xfes", 1)):
        with pytest.raises(InputError, match="does not load"):
            grader(broken)
    assert capfd.readouterr().out == ""
