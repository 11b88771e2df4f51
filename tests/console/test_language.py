import re
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_dir

import station.console
from station.alarms import Alarm
from station.console.language import LANGUAGES, LOCALES, choose, read_catalogue
from station.imaging.checks import CHECKS
from station.imaging.finding import REASONS
from station.records import changes

SOURCES = [("**.py", "python"), ("templates/**.html", "jinja2.ext:babel_extract")]
TRANSLATED = LANGUAGES[1:]


def messages():
    options = {"templates/**.html": {"trimmed": "true", "newstyle_gettext": "true", "silent": "false"}}
    for file, _, message, *_ in extract_from_dir(Path(station.console.__file__).parent, SOURCES, options):
        yield file, message if isinstance(message, str) else message[0]
    yield from (("alarms", words) for alarm in Alarm for words in (alarm.cause, alarm.action))
    yield from (("checks", check.reason) for check in CHECKS)
    yield from (("finding", reason) for reason in REASONS)
    yield from (("changes", words) for name, words in vars(changes).items() if name.isupper())


def forms(text):
    return [text] if isinstance(text, str) else list(text)


@pytest.mark.parametrize("code", TRANSLATED)
def test_every_message_is_translated(code):
    known = {forms(message.id)[0] for message in read_catalogue(code) if all(forms(message.string))}
    missing = sorted({f"{file}: {message}" for file, message in messages() if message and message not in known})
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("code", TRANSLATED)
def test_translations_keep_their_blanks(code):
    for message in read_catalogue(code):
        for translation in forms(message.string) if message.id else ():
            blanks = [set(re.findall(r"%(?:\(\w+\))?.?", text)) for text in (forms(message.id)[-1], translation)]
            assert blanks[0] - {"%%"} == blanks[1] - {"%%"}, message.id


def test_every_catalogue_says_that_it_is_model_translated():
    marked = {path.name: "model-translated" in path.read_text("utf-8").lower() for path in LOCALES.glob("*/*.po")}
    assert marked and all(marked.values()), marked


def test_persons_choice_comes_before_the_plants_and_that_before_the_browsers():
    assert choose("en", "tr-TR", "tr") == "en"
    assert choose(None, "en-US,en;q=0.9", "tr") == "tr"
    assert choose("xx", "de-DE,tr;q=0.8", "en") == "tr"
    assert choose(None, "", "en") == "en"
