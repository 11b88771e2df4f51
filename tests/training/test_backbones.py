import json

import timm

from station.learning.recipe import load_recipe
from station.simulator.slabs import draw_data, draw_slab
from station.training.fitting import export_backbone
from station.training.members import backbone_file
from tests.lines import station

RECIPE = '[[members]]\nname = "small"\nnetwork = "resnet18.a1_in1k"\ntaps = [1]\nsize = "128x64"\nint8 = true\n'


def test_ready_made_backbones_train_a_model_without_torch(tmp_path, monkeypatch):
    (path := tmp_path / "recipe.toml").write_text(RECIPE)
    recipe, create = load_recipe(str(path)), timm.create_model
    # Random weights tell drawn slabs apart too, and need no download.
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options | {"pretrained": False}))
    (member,) = recipe.members
    (tmp_path / backbone_file(member)).write_bytes(export_backbone(recipe, member, draw_slab("C", 0)))
    draw_data(tmp_path / "slabs", 10, 0)
    (tmp_path / "torch.py").write_text("raise SystemExit('training imported torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("STATION_BACKBONES", str(tmp_path))

    done = station("train", tmp_path / "slabs", "--recipe", path, "--out", tmp_path / "model", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["accuracy"] > 0.4
