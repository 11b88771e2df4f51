"""What all of the console's parts share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request

from station.config import Config
from station.console.feed import Feed
from station.console.guessing import Guessing
from station.console.jobs import Jobs
from station.console.language import _
from station.control.channel import ask
from station.errors import InputError
from station.records.changes import record_change
from station.records.users import Role, User, Users

TONES = 8  # The grade colours of console.css.


@dataclass(frozen=True)
class Tab:
    title: str
    path: str
    order: int
    role: Role | None = None  # Shown only to those who have it.
    also: tuple[str, ...] = ()  # Further paths under which it is the current tab.


class Site:
    def __init__(self, config: Config, tabs: list[Tab]) -> None:
        self.config = config
        self.state_dir = config.line.state_dir
        self.tabs = sorted(tabs, key=lambda tab: tab.order)
        self.users = Users(self.state_dir)
        self.feed = Feed(config)
        self.jobs = Jobs()
        self.guessing = Guessing()
        self.signing_in = asyncio.Lock()
        # Browsers share cookies between the ports of a host, and a PC may run two stations.
        self.cookie = f"station-session-{config.console.port}"

    def ask(self, command: str, **arguments: Any) -> Any:
        """Have the line carry out a command."""
        return ask(self.state_dir, command, **arguments)

    @contextmanager
    def steering(self, command: str, **arguments: Any) -> Iterator[None]:
        """Steer the line, and record that in the block. Only then is a change that the line could not save an error."""
        unsaved, warnings = self.ask(command, **arguments), []
        if unsaved:
            warnings.append(
                _(
                    "The change is in force, but a restart would undo it: %(cause)s. Check the station's disk.",
                    cause=unsaved,
                )
            )
        try:
            yield
        except InputError as error:
            warnings.append(str(error))
        if warnings:
            raise InputError(" ".join(warnings))

    def record(self, user: User, what: str, /, **facts: object) -> None:
        """Add to the record of changes. `what` is marked with `N_`, and has a %(blank)s for each fact."""
        try:
            record_change(self.state_dir, user.name, what, **facts)
        except InputError as error:
            raise InputError(_("The change was made, but could not be recorded: %(cause)s", cause=error)) from None

    def known_product(self, product: int) -> int:
        if product not in self.config.products:
            raise HTTPException(404, _("Product %(number)s is not in the configuration.", number=product))
        return product

    def grades(self, product: int) -> list[str]:
        """In the order of their lanes."""
        lanes = self.config.products[product].lanes if product in self.config.products else {}
        return sorted(lanes, key=lanes.__getitem__)

    def tone(self, grade: str | None, product: int | None = None) -> str:
        """The CSS class that gives a grade its colour, the same on every page. None is the manual lane."""
        if grade is None:
            return "tone-manual"
        for number in ([] if product is None else [product]) + list(self.config.products):
            if grade in (grades := self.grades(number)):
                return f"tone-{grades.index(grade) % TONES + 1}"
        return "tone-other"


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Here = Annotated[Site, Depends(_site)]


async def _product(site: Here, product: int) -> int:
    return site.known_product(product)


Product = Annotated[int, Depends(_product)]
