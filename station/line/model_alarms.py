"""The alarms about model changes. Each can have several causes at once."""

import time
from collections.abc import Mapping

from station.alarms import Alarm
from station.control.choices import Choice
from station.line.annunciator import LINGER_S, Annunciator
from station.line.logs import Log


class ModelAlarms:
    def __init__(self, alarms: Annunciator, log: Log) -> None:
        self.store_troubles: dict[tuple[str, int], str] = {}  # By what failed, and for which product.
        self._alarms = alarms
        self._log = log
        self._refusal = ("", 0.0)

    def refuse(self, reason: str) -> None:
        """For a refusal that leaves no files behind to be put right, so that its alarm passes by itself."""
        self._log.warning("model refused", detail=reason)
        self._refusal = (reason, time.monotonic() + LINGER_S)

    def sound(self, choices: Mapping[int, Choice]) -> None:
        reason, until = self._refusal
        details: dict[Alarm, list[str]] = {
            Alarm.MODEL_REFUSED: [reason] if time.monotonic() < until else [],
            Alarm.MODEL_INCOMPLETE: [],
            Alarm.MODEL_STORE: list(self.store_troubles.copy().values()),
        }
        for number, choice in choices.items():
            if choice.trouble:
                alarm = Alarm.MODEL_INCOMPLETE if choice.trouble.waiting else Alarm.MODEL_REFUSED
                details[alarm].append(f"Product {number}: {choice.trouble.reason}")
        for alarm, found in details.items():
            self._alarms.follow(alarm, " ".join(found) or None)
