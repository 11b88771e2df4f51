import unicodedata

import pytest

from station.errors import InputError
from station.learning.data import read_data


@pytest.fixture
def listing(tmp_path):
    for name in ("x/1.jpg", "x/2.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "slabs.csv").write_bytes(text.encode(encoding))
        return read_data(tmp_path / "slabs.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,grade\nx/1.jpg,Şans\nx/2.jpg,NA\n",
        "\ufeffPath;Grade\r\nx\\1.jpg;Şans\r\nx\\2.jpg;NA\r\n;\r\n",
        "path,grade\rx/1.jpg,Şans\rx/2.jpg,NA",
        'Graded in May\n\ngrade\tnote\tpath\nŞans\t"two\nlines"\tx/1.jpg\nNA\t\tx/2.jpg',
        'path , grade,\n"x/1.jpg", "Şans",\n\n x/2.jpg , NA \n',
        unicodedata.normalize("NFD", "path,grade\nx/1.jpg,Şans\nx/2.jpg,NA\n"),
    ],
)
def test_csv_is_read_as_people_and_spreadsheets_save_it(listing, tmp_path, text):
    slabs = [(slab.path, slab.grade) for slab in listing(text).slabs]
    assert slabs == [(tmp_path / "x/1.jpg", "Şans"), (tmp_path / "x/2.jpg", "NA")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header with the columns path and grade"),
        ("file,class\nx/1.jpg,A", "no header with the columns path and grade"),
        ("path,grade\n", "has no graded pictures"),
        ("path,grade,Grade\nx/1.jpg,A,B", "two columns are named grade"),
        ("path,grade\nx/1.jpg,A\nx/2.jpg,", "line 3: the grade is empty"),
        ("title\npath,grade\nx/3.jpg,A", "line 3: there is no file"),
        ("path,grade\nx/1.jpg,A,B", "line 2: there are more cells than headings"),
        ('path,grade\nx/1.jpg,"A\nx/2.jpg,B', "Check its quotation marks"),
        ("path,grade\nx/1.jpg,A\nx/2.jpg,a", 'both "A" and "a"'),
    ],
)
def test_wrong_csv_is_refused_with_its_cause(listing, text, message):
    with pytest.raises(InputError, match=message):
        listing(text)


@pytest.mark.parametrize("encoding", ["cp1254", "utf-16"])
def test_other_encodings_are_not_guessed(listing, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        listing("path,grade\nx/1.jpg,Şans", encoding)


def test_column_must_exist_and_be_filled_in(listing):
    data = listing("path,grade,Fold,group\nx/1.jpg,A,1,\nx/2.jpg,B,2,7")
    assert (data.column("FOLD"), data.group_names) == (["1", "2"], ["", "7"])
    with pytest.raises(InputError, match="Its columns are path, grade, fold, group"):
        data.column("split")
    with pytest.raises(InputError, match=r"no group for 1\.jpg"):
        data.column("group")


def test_subfolders_name_the_grades(tmp_path):
    for name in ("B/1.png", "A/may/2.JPG", "A/Thumbs.db", ".cache/3.png", "loose.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    assert [(slab.path.name, slab.grade) for slab in read_data(tmp_path).slabs] == [("2.JPG", "A"), ("1.png", "B")]
