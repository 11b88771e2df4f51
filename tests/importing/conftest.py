import json
import sys
from dataclasses import dataclass

import cv2
import pytest
import torch

from station.cli.app import main
from station.simulator.slabs import GRADES
from tests.importing.foreign import red_slab


@dataclass
class Reply:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def settings(self, member=0):
        return self.json["members"][member]["settings"]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """The networks are too small to gain from more, and torch's threads spin when cores are busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Three dozen graded slabs that the networks have not seen."""
    folder = tmp_path_factory.mktemp("graded")
    for grade in GRADES:
        (folder / grade).mkdir()
        for seed in range(1000, 1012):
            cv2.imwrite(str(folder / grade / f"{seed}.bmp"), red_slab(grade, seed))
    return folder


@pytest.fixture
def run_import(pictures, tmp_path, monkeypatch, capsys):
    """Run the command as a shell would. The bundle goes to `tmp_path / "bundle"`."""

    def run(*words, images=pictures, out=tmp_path / "bundle"):
        words = ["station", "model", "import", *words, "--images", images, "--out", out]
        monkeypatch.setattr(sys, "argv", [str(word) for word in words])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Reply(ended.value.code, *capsys.readouterr())

    return run
