"""The thread that notices files copied over a configured bundle, and offers them once they lie still."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from station.config import Config, read_toml
from station.control.changes import Offer, WithdrawnError, change, user_name
from station.control.choices import Choice, How
from station.errors import InputError
from station.line.fingerprint import Look, look_at
from station.line.lineup import RETRY_S, Lineup
from station.line.logs import Log
from station.line.loop import Loop

# Polled, because a network share tells nobody of changes made from its other side.
POLL_S = 0.25


@dataclass
class _Watch:
    fingerprint: str = ""
    due: float = math.inf
    how: How | None = None
    """Set when the files are to be looked at even if they have been before."""


class Watching(Loop):
    def __init__(self, config: Config, config_file: Path | None, lineup: Lineup, log: Log) -> None:
        super().__init__("model files")
        self.reload_asked = False
        self._config = config
        self._config_file = config_file
        self._lineup = lineup
        self._log = log
        # What was refused before a restart may fit the settings now.
        self._watches = {number: _Watch(how="start") for number in config.products}

    def step(self) -> None:
        if self._lineup.settled.is_set():
            if self.reload_asked:
                self.reload_asked = False
                self._reload()
            folders = {number: product.model for number, product in self._config.products.items() if product.model}
            looks = {folder: look_at(folder) for folder in set(folders.values())}
            for number, folder in folders.items():
                self._watch(number, folder, looks[folder])
        self.pause(POLL_S)

    def _watch(self, number: int, folder: Path, look: Look) -> None:
        watch = self._watches[number]
        if look.fingerprint != watch.fingerprint:
            if watch.fingerprint and watch.how == "start":
                watch.how = None
            watch.fingerprint, watch.due = look.fingerprint, time.monotonic() + self._config.models.settle_s
        if time.monotonic() < watch.due:
            return
        choice = self._lineup.choices.get(number, Choice())
        if look.fingerprint != choice.examined or (watch.how and choice.trouble):
            by = "someone" if look.owner is None else f"{user_name(look.owner)} (the files' owner)"
            offer = Offer(number, folder, watch.how or "copy", by, False, look.fingerprint, self._stands(folder, look))
            try:
                result = change(self._config, offer)
            except WithdrawnError:
                return
            except Exception as error:  # Whatever goes wrong with a change, the line must go on.
                self._lineup.alarms.store_troubles["files", number] = f"{folder} cannot be taken in. {error}"
                watch.due = time.monotonic() + RETRY_S
                return
            self._log.info("model files checked", product=number, outcome=result.outcome, detail=result.verdict.reason)
        self._lineup.alarms.store_troubles.pop(("files", number), None)
        watch.due, watch.how = math.inf, None

    def _stands(self, folder: Path, look: Look) -> Callable[[], bool]:
        return lambda: not self._stopping.is_set() and look_at(folder) == look

    def _reload(self) -> None:
        """Of the configuration, only the products' `model` can change while the line runs."""
        self._log.info("reloading")
        if self._config_file:
            try:
                self._take_models(read_toml(self._config_file, Config))
            except InputError as error:
                self._lineup.alarms.refuse(str(error))
        for watch in self._watches.values():
            # Files that are still being copied must lie still first, as ever.
            watch.due, watch.how = 0 if watch.due == math.inf else watch.due, "reload"

    def _take_models(self, read: Config) -> None:
        products = {
            number: product.model_copy(update={"model": read.products.get(number, product).model or product.model})
            for number, product in self._config.products.items()
        }
        self._config = self._config.model_copy(update={"products": products})
        if read != self._config:
            self._log.warning("restart needed", detail="a reload takes only a new `model` from the configuration")
