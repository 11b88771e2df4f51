import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from station.errors import InputError
from station.records.changes import read_changes
from station.records.people import FILE
from station.records.users import User, Users
from tests.lines import station

CONFIG = '[camera]\nkind = "folder"\npath = "in"\n[plc]\nhost = "127.0.0.1"\n[products.1]\nlanes = { A = 1, B = 2 }\n'
SAMPLE = Path(__file__).parents[1] / "formats/users-1.sqlite"


def test_users_are_added_listed_changed_and_removed_on_record(tmp_path):
    (config := tmp_path / "station.toml").write_text(CONFIG)
    users = Users(tmp_path / "state")

    def user(*arguments, password=""):
        return station("user", *arguments, "--config", config, input=password)

    short = user("add", "Işık", password="short\n")
    assert short.returncode == 2 and "8 to 200" in short.stderr
    assert user("add", "Işık", "--role", "engineer", password="first şifre\r\n").returncode == 0
    assert json.loads(user("list", "--json").stdout) == {"name": "Işık", "role": "engineer"}
    assert users.check("ışık", "first şifre") == User("Işık", "engineer")

    token = user("token", "Işık").stdout.strip()
    assert users.holder(token)
    assert user("password", "Işık", password="second şifre").returncode == 0
    assert users.check("Işık", "second şifre") and not users.check("Işık", "first şifre") and not users.holder(token)

    session = users.open_session("Işık", 60)
    assert user("remove", "Işık").returncode == 0
    assert not users.holder(session)
    assert [change.what.split()[0] for change in read_changes(tmp_path / "state")] == [
        "Removed",
        "Changed",
        "Made",
        "Added",
    ]


def test_file_holds_no_secret_and_only_the_station_reads_it(tmp_path):
    users = Users(tmp_path)
    users.add("a", "operator", "plain password")
    secret = users.open_session("a", 60)
    stored = (tmp_path / FILE).read_bytes()
    assert b"plain password" not in stored and secret.encode() not in stored and b"$argon2id$" in stored
    assert (tmp_path / FILE).stat().st_mode & 0o007 == 0


def test_session_ends_and_a_new_token_replaces_the_last(tmp_path):
    users = Users(tmp_path)
    users.add("a", "viewer", "plain password")
    assert users.holder(users.open_session("a", -1)) is None
    first, second = users.open_session("a", None), users.open_session("a", None)
    assert not users.holder(first) and users.holder(second)


@pytest.mark.parametrize("name", ["", " ", "x" * 41, "a\nb", "\u202ea", "TAKEN"])
def test_unfit_or_taken_name_is_refused(tmp_path, name):
    users = Users(tmp_path)
    users.add("taken", "operator", "plain password")
    with pytest.raises(InputError, match="Choose another"):
        users.add(name, "engineer", "other password")
    assert users.all() == [User("taken", "operator")]


def test_first_format_opens_and_a_newer_one_is_refused(tmp_path):
    shutil.copy(SAMPLE, tmp_path / FILE)
    assert Users(tmp_path).check("sample", "sample password") == User("sample", "operator")
    assert read_changes(tmp_path)[0].facts == {"lot": "17"}
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer release"):
        Users(tmp_path).all()


def test_damaged_file_lets_nobody_in_but_hides_no_page(console):
    client = console.client("operator")
    (console.state_dir / FILE).write_bytes(b"not a database" * 100)
    assert client.get("/").status_code == 200
    assert "Cannot use" in client.put("/api/v1/hold", json={"on": True}).json()["error"]
