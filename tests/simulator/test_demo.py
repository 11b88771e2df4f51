import json
import signal
import subprocess
import sys

import cv2

from station.simulator.slabs import draw_slab
from tests.lines import station

EASY = ("--rate", "150", "--budget-ms", "1000")


def test_demo_reports_what_the_plc_saw_without_torch(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('the demo imported torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = station("demo", "--slabs", 8, *EASY, "--json")
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["slabs"], summary["logged"], summary["mixed_up"]) == (0, 8, 8, 0)
    assert summary["graded"] == 8 - summary["manual"] >= 4
    assert 0 < summary["latency_ms"]["p50"] <= summary["latency_ms"]["p99"]
    assert "synthetic" in done.stderr


def test_demo_runs_on_pictures_until_ctrl_c(tmp_path):
    (tmp_path / "B").mkdir()
    cv2.imwrite(str(tmp_path / "B/only.png"), draw_slab("B", 5000))
    command = [sys.executable, "-m", "station", "demo", "--images", tmp_path, *EASY]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        graded = (line.split() for line in demo.stdout if line.endswith("graded\n"))
        assert [next(graded)[2:4] for _ in range(2)] == [["B", "B"]] * 2
        demo.send_signal(signal.SIGINT)
        assert "0 mixed up" in demo.stdout.read()
    assert demo.returncode == 0


def test_unreadable_picture_stops_the_demo_with_its_name(tmp_path):
    (tmp_path / "broken.jpg").write_text("not a picture")
    done = station("demo", "--images", tmp_path, "--slabs", 3)
    assert done.returncode == 2
    assert "broken.jpg" in done.stderr
    assert "Traceback" not in done.stderr
