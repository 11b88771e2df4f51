import pytest

from station.errors import InputError
from station.learning.recipe import SCRATCH, load_recipe

MEMBER = '[[members]]\nname = "one"\nnetwork = "resnet18"\ntaps = [1, 2]\nsize = "64x32"\n'


def test_default_recipe_has_three_pretrained_networks_cut_short():
    members = load_recipe("default").members
    assert len({member.network for member in members} - {SCRATCH}) >= 3
    assert all(member.taps[-1] < 4 for member in members)


def test_command_line_overrides_size_and_epochs():
    recipe = load_recipe("default", "128 X 64", 3)
    assert ({member.size for member in recipe.members}, recipe.epochs, recipe.name) == ({(128, 64)}, 3, "default")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["defualt"], "Give one of .*default"),
        (["default", "8x8"], "each from 32 to 2048"),
        (["default", None, -1], "from 0 to 1000"),
        (["demo", None, 0], "at least one epoch"),
    ],
)
def test_wrong_option_says_what_is_allowed(arguments, message):
    with pytest.raises(InputError, match=message):
        load_recipe(*arguments)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3\n" + MEMBER, "epoch: unknown key"),
        (MEMBER * 2, "same name"),
        (MEMBER.replace("1, 2", "2, 1"), "rising order"),
        (MEMBER.replace('"one"', '"../one"'), r"members\.0\.name: it names a file"),
        (MEMBER + 'steps = ["sharpen"]', "level-light"),
    ],
)
def test_wrong_recipe_names_the_key(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "mine.toml"))
