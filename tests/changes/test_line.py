"""Model changes on the running line."""

import math
import os
import shutil
import signal
from contextlib import contextmanager
from itertools import groupby

import psutil

from station.alarms import Alarm
from station.config import Config, read_toml
from station.control import models
from station.control.channel import ask
from station.control.choices import read_choices
from station.grading.store import Store
from station.records.decisions import read_rows
from station.status import Status
from tests.changes.variants import DEMO, LANES, MEMBERS, demo_copy, hash_of, shuffle, successor
from tests.lines import answered, ready_line

# Checks get only the time that every other program leaves.
PATIENCE_S = 240
MODEL_ALARMS = (Alarm.MODEL_REFUSED, Alarm.MODEL_INCOMPLETE, Alarm.MODEL_STORE)


class Line:
    def __init__(self, plant):
        self.plant = plant
        self.config = read_toml(plant.config, Config)

    @property
    def model(self):
        return ask(self.plant.state_dir, "status")["products"]["1"]["model"]

    @property
    def alarms(self):
        active = {alarm["code"]: alarm["detail"] for alarm in ask(self.plant.state_dir, "status")["alarms"]}
        return {alarm: active[alarm.code] for alarm in MODEL_ALARMS if alarm.code in active}

    def until(self, condition):
        assert self.plant.wait(condition, PATIENCE_S), self.alarms

    def settle(self):
        self.until(lambda: read_choices(Store(self.plant.state_dir)))

    def checked(self, copy):
        self.plant.events.clear()
        copy()
        self.until(lambda: self.plant.heard("model files checked"))
        return self.plant.heard("model files checked")[-1]["outcome"]

    def reload(self):
        self.plant.station.process.send_signal(signal.SIGHUP)

    def restart(self, meanwhile=lambda: None):
        self.plant.station.stop()
        meanwhile()
        self.plant.events.clear()
        self.plant.station.start()
        self.until(lambda: any(event["state"] == "ready" for event in self.plant.heard("state")))


@contextmanager
def running(model=DEMO, **settings):
    with ready_line(model=model, settings={"models": {"settle_s": 0.3}} | settings) as plant:
        yield Line(plant)


def test_slow_copy_goes_live_only_when_whole_and_a_rollback_outlasts_restart_and_reload(tmp_path):
    configured, new = demo_copy(tmp_path / "configured"), successor(tmp_path / "new")
    with running(configured) as line:
        line.settle()
        answered(line.plant)
        line.plant.controller.to_feed = math.inf
        assert line.checked(lambda: shutil.copy(new / "coarse.onnx", configured)) == "waiting"
        assert "coarse.onnx from run run-new" in line.alarms[Alarm.MODEL_INCOMPLETE]
        assert line.model == hash_of(DEMO)

        shutil.copytree(new, configured, dirs_exist_ok=True)
        line.until(lambda: line.model == hash_of(new) and not line.alarms)
        line.until(lambda: any(row.model == hash_of(new) for row in read_rows(line.plant.state_dir)))
        assert models.roll_back(line.config, 1, "me").running
        assert line.model == hash_of(DEMO)

        line.restart()
        assert line.checked(lambda: ((configured / "fine.onnx").touch(), line.reload())) == "unchanged"
        assert line.model == hash_of(DEMO)
        assert line.plant.finish()["mixed_up"] == 0
        rows = list(read_rows(line.plant.state_dir))
        stretches = [model for model, _ in groupby(row.model for row in rows if row.model)]
        assert stretches == [hash_of(DEMO), hash_of(new), hash_of(DEMO)]
        assert not [row for row in rows if row.status in (Status.NO_MODEL, Status.COLLECTING)]


def test_broken_files_leave_the_last_good_model_running_and_the_alarm_on_after_a_restart(tmp_path):
    member = demo_copy(tmp_path / "configured") / "fine.onnx"
    with running(member.parent) as line:
        line.settle()
        assert line.checked(lambda: os.truncate(member, 9000)) == "refused"
        alarms = line.alarms
        assert f"{member} is truncated" in alarms[Alarm.MODEL_REFUSED]
        line.restart()
        assert line.alarms == alarms
        assert answered(line.plant)[0].record["model"] == hash_of(DEMO)

        shutil.copy(DEMO / "fine.onnx", member)
        line.until(lambda: not line.alarms)
        assert [change.outcome for change in models.history(line.config)] == ["live", "refused"]


def test_moved_link_and_reloaded_path_take_the_same_checks(tmp_path):
    (link := tmp_path / "current").symlink_to(DEMO)
    worse, new = shuffle(demo_copy(tmp_path / "worse")), successor(tmp_path / "new")
    with running(link) as line:
        line.settle()
        (tmp_path / "next").symlink_to(worse)
        assert line.checked(lambda: (tmp_path / "next").replace(link)) == "refused"
        assert "clearly worse" in line.alarms[Alarm.MODEL_REFUSED]

        line.plant.config.write_text(line.plant.config.read_text().replace(str(link), str(new)))
        assert line.checked(line.reload) == "live"
        assert (line.model, line.alarms) == (hash_of(new), {})


def test_one_member_of_a_new_run_goes_live_with_yes(tmp_path):
    configured = demo_copy(tmp_path / "configured")
    with running(configured) as line:
        line.settle()
        shutil.copy(successor(tmp_path / "new") / "coarse.onnx", configured)
        assert models.install(line.config, 1, None, "me", yes=True).outcome == "live"
        assert line.model == hash_of(configured)
        assert "part of a training run" in models.history(line.config)[-1].overridden[0]
        line.until(lambda: not line.alarms)


def test_collecting_product_gets_its_first_model_and_a_shadow_reports_where_another_differs(tmp_path):
    with running(products={"1": {"lanes": LANES}}) as line:
        assert answered(line.plant)[0].record["status"] == Status.COLLECTING
        assert models.install(line.config, 1, DEMO, "me").outcome == "live"

        renamed = shuffle(demo_copy(tmp_path / "renamed"), MEMBERS)
        assert models.shadow(line.config, 1, renamed, "me").outcome == "shadowing"
        (candidate,) = psutil.Process(line.plant.station.process.pid).children()
        assert os.sched_getscheduler(candidate.pid) == os.SCHED_IDLE
        line.plant.controller.to_feed = math.inf
        line.until(lambda: len(models.shadow_report(line.config, 1).differences) >= 2)
        # A candidate that hangs holds up no slab.
        candidate.suspend()
        slabs = line.plant.audit.summary()["graded"]
        line.until(lambda: line.plant.audit.summary()["graded"] > slabs + 6)
        candidate.kill()
        line.until(lambda: models.shadow_report(line.config, 1).problem)

        assert models.promote(line.config, 1, "me").outcome == "refused"
        assert "clearly worse" in line.alarms[Alarm.MODEL_REFUSED]
        report = models.stop_shadow(line.config, 1, "me")
        rows = {row.slab: row for row in read_rows(line.plant.state_dir)}
        assert report.compared == report.agreed + len(report.differences)
        assert all(rows[each.slab].grade == each.running != each.candidate for each in report.differences)
        assert {row.model for row in rows.values()} == {None, hash_of(DEMO)}

        assert models.roll_back(line.config, 1, "me").model is None
        assert line.model is None


def test_line_starts_and_sorts_when_the_store_cannot_be_written(tmp_path):
    (tmp_path / "state").mkdir()
    (obstacle := tmp_path / "state/models").write_text("A file stops even root from making the folder.")
    with running(line={"state_dir": str(tmp_path / "state"), "budget_ms": 1000}) as line:
        assert answered(line.plant)[0].record["model"] == hash_of(DEMO)
        line.until(lambda: Alarm.MODEL_STORE in line.alarms)
        obstacle.unlink()
        line.until(lambda: not line.alarms)
        assert Store(tmp_path / "state").open(hash_of(DEMO))
