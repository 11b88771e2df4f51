import os
import time

import pytest

from station.console.jobs import Jobs, report
from station.errors import InputError
from station.records.dates import read_day


def test_job_runs_at_idle_priority_and_reports_its_progress():
    jobs = Jobs()
    assert jobs.run("policy", os.sched_getscheduler, 0) == os.SCHED_IDLE
    jobs.run("progress", report, 0.5)
    assert jobs.get("progress").progress == 0.5


def test_jobs_refusal_reaches_the_caller():
    with pytest.raises(InputError, match="is not a day"):
        Jobs().run("day", read_day, "never", 0)


def test_job_of_one_name_runs_once_and_is_cut_at_its_limit():
    jobs = Jobs()
    job = jobs.start("slow", time.sleep, 600, limit_s=1)
    assert jobs.start("slow", time.sleep, 600) is job
    assert job.done.wait(60) and "stopped before it was done" in job.error
