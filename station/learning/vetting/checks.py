"""The checks in their order. A model that cannot run at all fails one of the first, and is spared the rest."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from station.config import read_toml
from station.control.verdict import Check, Finding, Job, Verdict
from station.errors import InputError
from station.grading.bundle import LEARNED, MANIFEST, Bundle, load_bundle
from station.grading.fit import check_fit, mixed_runs
from station.grading.grader import Grader
from station.grading.manifest import Manifest
from station.grading.member import Member
from station.imaging.prepare import CAMERA_SIZE
from station.learning.vetting.intake import DISK_FAULTS, copy_bundle, require_readable_names, unzip
from station.learning.vetting.quality import Quality
from station.learning.vetting.trial import FEWEST_TIMINGS, SHARE_OF_BUDGET, TooSlowError, Trial


def vet(job: Job) -> Verdict:
    vetting = _Vetting(job)
    try:
        vetting.run()
    except InputError as error:
        vetting.find(False, str(error))
    except OSError as error:
        if error.errno in DISK_FAULTS:
            vetting.verdict.disk_error = error.errno
        else:
            vetting.find(False, f"Cannot read {error.filename or job.source}: {error.strerror}. Check its permissions.")
    except Exception as error:  # Nobody sees this process's traceback.
        vetting.find(False, f"{job.source} cannot be checked: {error!r}. Copy or make the whole bundle again.")
    return vetting.verdict


class _Vetting:
    def __init__(self, job: Job) -> None:
        self.verdict = Verdict()
        self.check: Check = "files"
        self._job = job
        self._copies = [job.copy_to]
        self._running: Bundle | None = None
        with suppress(InputError):
            if job.running and set((bundle := load_bundle(job.running)).grades) == set(job.product.lanes):
                self._running = bundle

    def find(self, ok: bool, words: str) -> None:
        # People know the files by where they put them, and not by where they were copied to.
        for copy in self._copies:
            words = words.replace(str(copy), str(self._job.source))
        # A file's name need not be text.
        words = re.sub(r"\s*\n\s*", " ", words).encode(errors="replace").decode()
        self.verdict.findings.append(Finding(check=self.check, ok=ok, words=words))

    def run(self) -> None:
        job = self._job
        bundle = self._take_in()
        self.verdict.model = bundle.hash
        if bundle.hash in job.known:
            return
        members = [Member(bundle, entry, "cpu") for entry in bundle.manifest.members]
        mixture = mixed_runs(bundle, members)
        del members
        self.find(True, f"All load: {', '.join(bundle.digests)}.")

        self.check = "grades"
        check_fit(bundle, job.number, job.product)
        self.find(True, f"{', '.join(bundle.grades)} are the lanes of product {job.number}.")

        self.check = "run"
        self.find(not mixture, mixture or "No file is from another training run.")
        if mixture and not job.part_of_run:
            self._try_mixture(bundle)
        else:
            self._try(bundle)

    def _try_mixture(self, bundle: Bundle) -> None:
        """Whoever is told of --yes must know all that it would override."""
        run = self.verdict.findings[-1]
        with suppress(InputError):  # Files that do not work together yet still only wait for the rest.
            self._try(bundle)
        if any(fault.check == "quality" for fault in self.verdict.faults):
            run.words += " But together they fail the quality check too, and --yes would override that as well."

    def _try(self, bundle: Bundle) -> None:
        job = self._job
        self.check = "outputs"
        trial = Trial(Grader(bundle, job.line.device), SHARE_OF_BUDGET * job.line.budget_ms)
        trial.grader.warm()
        quality, finding = Quality(trial, self._running, job.line.device), None
        with suppress(TooSlowError):
            finding = quality.judge(job)
            noise = np.random.default_rng(0).integers(96, 160, (*CAMERA_SIZE[::-1], 3), np.uint8)
            trial.grade([noise] * (FEWEST_TIMINGS - len(trial.times_ms)))
        self.find(True, "Every member takes the picture, and gives a probability for each grade.")

        self.check, self.verdict.ms = "budget", round(trial.ms, 1)
        takes = f"takes {trial.ms:.0f} ms a slab on this {trial.grader.device.upper()}"
        allowed = f"a budget of {job.line.budget_ms} ms leaves it {trial.allowed_ms:.0f}"
        if trial.ms <= trial.allowed_ms:
            self.find(True, f"It {takes}, and {allowed}.")
        else:
            self.find(False, f"{job.source} {takes}, but {allowed}. Use a smaller model, or raise budget_ms.")
        if finding:
            self.verdict.findings.append(finding)
            self.verdict.comparisons = quality.comparisons

    def _take_in(self) -> Bundle:
        job = self._job
        # Once, since a link may be moved again meanwhile.
        folder = Path(job.source).resolve() if job.source.is_dir() else job.source
        if folder.is_file():
            self._copies.append(unpacked := job.copy_to.with_name("unzipped"))
            self._copies.insert(0, folder := unzip(folder, unpacked, job.most_bytes))
            require_readable_names(load_bundle(folder), job.source)
        elif not job.part_of_run and (missing := self._yet_to_come(folder)):
            self.check = "run"
            raise InputError(
                f"{job.source} holds part of a new training run. Missing: {', '.join(missing)}. Copy the rest."
            )
        return copy_bundle(load_bundle(folder), job.copy_to, job.most_bytes)

    def _yet_to_come(self, folder: Path) -> list[str]:
        with suppress(InputError, OSError):
            if (folder / MANIFEST).is_file():
                manifest = read_toml(folder / MANIFEST, Manifest)
                if manifest.run and manifest.run != (self._running and self._running.manifest.run):
                    files = (*(member.file for member in manifest.members), LEARNED)
                    return [file for file in files if not (folder / file).exists()]
        return []
