"""What a GPU is given, run on the CPU through the same buffers, and on a GPU where there is one."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto

from station import SHIPPED
from station.grading import member, runtime
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.learning.integers import in_integers
from station.simulator.slabs import GRADES, draw_slab
from tests.bundles import colour_member, write_bundle

SLABS = [draw_slab(grade, 5) for grade in GRADES]


@pytest.fixture
def on_gpu(monkeypatch):
    """Gives a bundle's answers, and the graphs that would have gone to the GPU."""

    def grade(folder, device):
        graphs = []

        def on_cpu(data, path, asked, threads):
            graphs.extend([onnx.load_from_string(data).graph] * (asked != "cpu"))
            return runtime.open_session(data)

        with monkeypatch.context() as patch:
            patch.setattr(runtime, "_load_cuda", lambda: True)
            patch.setattr(member, "open_onnx", on_cpu)
            return answers(folder, device), graphs

    return grade


def answers(folder, device="cpu"):
    grader = Grader(load_bundle(folder), device)
    return np.array([list(grader.grade(slab, Policy()).probabilities.values()) for slab in SLABS])


@pytest.mark.parametrize("pixel_type", [TensorProto.FLOAT, TensorProto.FLOAT16])
@pytest.mark.parametrize(
    ("layout", "colours", "scaling"),
    [("NCHW", "RGB", "imagenet"), ("NHWC", "BGR", "imagenet"), ("NHWC", "RGB", "0..1")],
)
def test_float_member_is_sent_bytes_and_answers_the_same(on_gpu, tmp_path, layout, colours, scaling, pixel_type):
    entry = {"layout": layout, "colours": colours, "scaling": scaling, "output": "logits"}
    folder = write_bundle(tmp_path, [colour_member(layout, pixel_type)], entry=entry)
    given, (graph,) = on_gpu(folder, "cuda")
    assert graph.input[0].type.tensor_type.elem_type == TensorProto.UINT8
    assert given == pytest.approx(answers(folder), abs=1e-3)


def test_fp16_halves_the_trunk_but_not_the_head(on_gpu):
    given, graphs = on_gpu(SHIPPED / "demo", "cuda-fp16")
    for graph in graphs:
        kinds = {tensor.name: tensor.data_type for tensor in graph.initializer}
        assert {kinds[node.input[1]] for node in graph.node if node.op_type == "Conv"} == {TensorProto.FLOAT16}
        assert kinds["head.weights"] == TensorProto.FLOAT
    assert len(graphs) == 3
    assert given == pytest.approx(answers(SHIPPED / "demo"), abs=0.02)


def test_auto_keeps_a_small_int8_model_on_the_cpu(on_gpu, tmp_path):
    folder = shutil.copytree(SHIPPED / "demo", tmp_path / "model")
    assert len(on_gpu(folder, "auto")[1]) == 3

    entry = load_bundle(folder).manifest.members[1]
    pictures = [cv2.resize(slab, entry.size)[None] for slab in SLABS]
    (folder / entry.file).write_bytes(in_integers((folder / entry.file).read_bytes(), pictures))
    assert on_gpu(folder, "auto")[1] == []
    assert len(on_gpu(folder, "cuda")[1]) == 3


def test_bound_buffers_keep_nothing_of_the_slab_before():
    grader = Grader(load_bundle(SHIPPED / "demo"), "cpu")
    first, second, again = (grader.grade(SLABS[number], Policy()).probabilities for number in (0, 2, 0))
    assert first == again != second


@pytest.mark.skipif(not runtime.tries_cuda("auto"), reason="needs a CUDA GPU")
@pytest.mark.parametrize("device", ["cuda", "cuda-fp16"])
def test_real_gpu_answers_as_the_cpu_does_from_any_thread_and_after_a_cancel(device):
    grader = Grader(load_bundle(SHIPPED / "demo"), device)
    grader.warm()
    (cancel := runtime.Cancel()).set()
    assert not grader.grade(SLABS[0], Policy(), cancel=cancel).status.graded
    with ThreadPoolExecutor(1) as other:
        given = [other.submit(grader.grade, slab, Policy()).result().probabilities for slab in SLABS]
    assert grader.device == "cuda"
    assert np.array([list(shares.values()) for shares in given]) == pytest.approx(answers(SHIPPED / "demo"), abs=0.02)
