"""The thread that keeps the line's models as they are chosen."""

import threading
import time
from contextlib import suppress

from station.config import Config
from station.control.choices import Choice, read_choices, unusable
from station.errors import InputError
from station.grading.fit import check_fit
from station.grading.grader import Grader
from station.grading.store import Store
from station.line.annunciator import Annunciator
from station.line.docket import Docket
from station.line.graders import Graders
from station.line.logs import Log
from station.line.loop import Loop
from station.line.model_alarms import ModelAlarms
from station.line.products import RunningModel
from station.line.shadows import Shadowing
from station.line.starting import Start, put_on_record, start_product

POLL_S = 0.25
RETRY_S = 5.0


class Lineup(Loop):
    """The grading thread reads `models` once for each slab, so no slab meets two bundles."""

    def __init__(self, config: Config, alarms: Annunciator, log: Log) -> None:
        super().__init__("models")
        self.models: dict[int, RunningModel] = {}
        self.choices: dict[int, Choice] = {}
        self.graders = Graders(config.line.device)
        self.alarms = ModelAlarms(alarms, log)
        self.settled = threading.Event()  # The models are warm, and there has been a try at putting them on record.
        self._config = config
        self._store = Store(config.line.state_dir)
        self._log = log
        self._troubles = self.alarms.store_troubles
        self._lock = threading.Lock()
        self._warm = threading.Event()
        self._followed: dict[int, str | None] = {}
        self._unrecorded: dict[int, Start] = {}
        self._record_due = 0.0
        self._shadows: dict[int, Shadowing] = {}

    def load(self) -> None:
        """Warm every product's model. A configured one that cannot be used, with no other, is an InputError."""
        self._read()
        for number, product in self._config.products.items():
            choice = self.choices.get(number, Choice())
            grader, start = start_product(self._config, number, choice, self.graders.at_start)
            self._followed[number] = choice.model
            if grader:
                self.models[number] = RunningModel(grader, product)
                self._log.info("model warm", product=number, model=grader.bundle.hash, device=grader.device)
            if start:
                self._unrecorded[number] = start
                if start.refusal:
                    self.alarms.refuse(start.refusal)
                if start.lost:
                    self._troubles["model", number] = f"Product {number}: {start.reason}"
        self.alarms.sound(self.choices)
        self._warm.set()

    def step(self) -> None:
        if self._warm.wait(POLL_S):
            if time.monotonic() > self._record_due:
                self._record_starts()
            self.follow_choices()
            self.settled.set()
            with self._lock:
                for shadowing in self._shadows.values():
                    shadowing.mind()
                self.graders.keep_only({model.grader.bundle.hash for model in self.models.values()})
            self.pause(POLL_S)

    def finish(self) -> None:
        for shadowing in self._shadows.copy().values():
            shadowing.stop()

    def show(self, docket: Docket, min_confidence: dict[int, float]) -> None:
        """Pass a finished slab on to its product's shadow. `min_confidence` is what people have set."""
        if shadowing := self._shadows.get(number := docket.slab.product):
            shadowing.offer(docket, min_confidence.get(number, self._config.products[number].min_confidence))

    def warm_model(self, product: int, model: str) -> None:
        """Load a stored model that is about to be chosen."""
        if product not in self._config.products:
            raise InputError(f"The running station does not know product {product}. Restart it.")
        self._warm.wait()
        with self._lock:
            self._stored(product, model, hold=True)

    def follow_choices(self, refusal: str | None = None) -> None:
        """Switch to what is chosen now. `refusal` is why a model that someone offered is not."""
        if refusal:
            self.alarms.refuse(refusal)
        self._warm.wait()
        with self._lock:
            if self._read():
                for number in self._config.products:
                    self._follow(number, self.choices.get(number))
            self.alarms.sound(self.choices)

    def _read(self) -> bool:
        try:
            choices = read_choices(self._store)
        except InputError as error:
            self._troubles["choices", 0] = str(error)
            return False
        self._troubles.pop(("choices", 0), None)
        self.choices = {number: choice for number, choice in choices.items() if number in self._config.products}
        return True

    def _record_starts(self) -> None:
        for number, start in self._unrecorded.copy().items():
            try:
                put_on_record(self._config, number, start)
            except (OSError, InputError) as error:
                cause = unusable(self._store, error) if isinstance(error, OSError) else error
                self._troubles["start", number] = f"No copy of product {number}'s model is kept. {cause}"
                self._record_due = time.monotonic() + RETRY_S
            else:
                self._unrecorded.pop(number, None)
                self._troubles.pop(("start", number), None)

    def _follow(self, number: int, choice: Choice | None) -> None:
        if choice is None and number in self.models:
            # Someone has removed the record.
            self._unrecorded.setdefault(number, Start(self.models[number].grader.bundle, None, fingerprint=""))
        elif choice and choice.model != self._followed[number]:
            self._followed[number] = choice.model
            self._switch(number, choice.model)
        shadow = choice.shadow if choice else None
        if number in self._shadows and self._shadows[number].shadow != shadow:
            self._shadows.pop(number).stop()
            self._log.info("shadow stopped", product=number)
        if shadow and number not in self._shadows and not self._stopping.is_set():
            with suppress(OSError):  # No process can be started just now, and the next step tries again.
                self._shadows[number] = Shadowing(self._config, number, shadow)
                self._shadows[number].start()
                self._log.info("shadow started", product=number, model=shadow.model, by=shadow.by)

    def _switch(self, number: int, model: str | None) -> None:
        previous = self.models[number].grader.bundle.hash if number in self.models else None
        if model == previous:
            return
        try:
            if model:
                grader = self._stored(number, model, hold=False)
                self.models[number] = RunningModel(grader, self._config.products[number])
            else:
                del self.models[number]
        except InputError as error:
            self._troubles["model", number] = f"Product {number} goes on with the model that it had. {error}"
            return
        self._unrecorded.pop(number, None)
        for trouble in ("model", "start"):
            self._troubles.pop((trouble, number), None)
        self._log.info("model live", product=number, model=model, previous=previous)

    def _stored(self, number: int, model: str, hold: bool) -> Grader:
        check_fit(bundle := self._store.open(model), number, self._config.products[number])
        return self.graders.between_slabs(bundle, hold)
