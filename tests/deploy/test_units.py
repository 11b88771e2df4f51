import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UNITS = sorted((ROOT / "systemd").iterdir())


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_systemd_accepts_every_unit(tmp_path):
    for unit in UNITS:
        text = unit.read_text().replace("/opt/station/venv/bin/station", sys.executable)
        (tmp_path / unit.name).write_text(text)
    done = run("systemd-analyze", "verify", "--recursive-errors=no", *tmp_path.iterdir())
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("unit", [unit for unit in UNITS if unit.suffix == ".service"], ids=lambda unit: unit.name)
def test_service_is_hardened(unit):
    done = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 3.0


def test_scripts_pass_shellcheck():
    done = run("shellcheck", ROOT / "deploy/station", *ROOT.glob("deploy/*.sh"), *ROOT.glob("tests/deploy/*.sh"))
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("arguments", [["../etc"], ["--camera", "webcam"], ["--restore", "/nowhere.zip"], ["--force"]])
def test_installer_refuses_wrong_input_before_it_changes_anything(arguments):
    done = run(ROOT / "deploy/install.sh", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_installer_wants_the_python_that_the_tests_run_on():
    assert f"\nversion={(ROOT / '.python-version').read_text()}" in (ROOT / "deploy/install.sh").read_text()
