"""The language of the request in hand. Each language is a folder of .po files, merged as they are read."""

from contextvars import ContextVar
from functools import cache
from io import BytesIO
from pathlib import Path

from babel import Locale
from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import Translations

LOCALES = Path(__file__).parent / "locales"
LANGUAGES = ("en", *sorted(folder.name for folder in LOCALES.glob("*/")))
COOKIE = "station-language"

language: ContextVar[str] = ContextVar("language", default="en")


def N_(message: str) -> str:
    """Marks a message that is translated later, where it is shown."""
    return message


def _(message: str, /, **facts: object) -> str:
    return gettext(message) % facts


def ngettext(one: str, many: str, num: int, /, **facts: object) -> str:
    return plural(one, many, num) % ({"num": num} | facts)


def gettext(message: str) -> str:
    """A message in the request's language, with its blanks still empty."""
    return message and _translations(language.get()).gettext(message)


def plural(one: str, many: str, num: int) -> str:
    return _translations(language.get()).ngettext(one, many, num)


def own_name(code: str) -> str:
    return (Locale.parse(code).display_name or code).capitalize()


def choose(cookie: str | None, accepted: str, default: str) -> str:
    """What the person chose; else the plant's language if it is not English; else what the browser asks for."""
    asked = [part.split(";")[0].split("-")[0].strip().lower() for part in accepted.split(",")]
    return next(code for code in (cookie, *([] if default == "en" else [default]), *asked, "en") if code in LANGUAGES)


def read_catalogue(code: str) -> Catalog:
    merged = Catalog(code)
    for path in sorted((LOCALES / code).glob("*.po")):
        with path.open("rb") as file:
            for message in read_po(file, code, abort_invalid=True):
                if message.id:
                    merged[message.id] = message
    return merged


@cache
def _translations(code: str) -> Translations:
    compiled = BytesIO()
    write_mo(compiled, read_catalogue(code))
    compiled.seek(0)
    return Translations(compiled)
