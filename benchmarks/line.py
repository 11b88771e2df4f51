"""The running line: where a slab's time goes, and whether memory, threads and open files stay level.

python -m benchmarks.line [--model B --images DATA] [--slabs N] [--rate N] [--budget-ms N] [--console] [--idle-s N]
"""

import argparse
import json
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from station.cli.demo import simulated_line
from station.records.decisions import read_rows
from station.simulator.plant import free_port, open_plant

SAMPLES = 10


def spread(values):
    return dict(zip(("p50", "p99"), np.percentile(values, [50, 99]).round(2).tolist(), strict=True))


def stages(rows):
    """The station's own delay is what is left of trigger to result written."""
    parts = {"camera": [], "grading": [], "echo": [], "own": [], "trigger_to_written": []}
    for row in rows:
        if "write" in (ms := row.timings) and "members" in ms and "confirm" in ms:
            grading = ms["prepare"] + ms["checks"] + ms["members"]
            echo = max(ms["confirm"] - ms["queue"] - grading, 0)
            whole = row.latency_ms + ms["write"]
            own = whole - ms["camera"] - grading - echo
            for values, value in zip(parts.values(), (ms["camera"], grading, echo, own, whole), strict=True):
                values.append(value)
    return {name: spread(values) for name, values in parts.items() if values}


def level(process, slabs):
    megabytes = round(process.memory_info().rss / 1e6, 1)
    return {"slabs": slabs, "mb": megabytes, "threads": process.num_threads(), "files": process.num_fds()}


def idle(plant, process, seconds):
    plant.run_for(3)
    before = sum(process.cpu_times()[:2])
    plant.run_for(seconds)
    return {"percent_of_a_core": round(100 * (sum(process.cpu_times()[:2]) - before) / seconds, 1)} | level(process, 0)


def open_console(plant, screens):
    from playwright.sync_api import sync_playwright

    plant.wait(lambda: plant.heard("console ready"), 60)
    browser = screens.enter_context(sync_playwright()).chromium.launch(executable_path="/usr/bin/chromium")
    browser.new_page(viewport={"width": 1280, "height": 800}).goto(plant.heard("console ready")[0]["url"])
    # Chromium raises its own priority when it may. A panel's browser would not outrank the line's unit.
    for process in psutil.Process().children(recursive=True):
        if "chrom" in process.name():
            for thread in process.threads():
                psutil.Process(thread.id).nice(psutil.Process().nice() + 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--images", type=Path)
    parser.add_argument("--slabs", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=600)
    parser.add_argument("--budget-ms", type=int, default=100)
    parser.add_argument("--console", action="store_true", help="keep the live page open in Chromium")
    parser.add_argument("--idle-s", type=float, default=0, help="first measure the idle station for so long")
    wanted = parser.parse_args()
    setup = simulated_line(wanted.model, wanted.images, wanted.rate, wanted.budget_ms)
    if wanted.console:
        setup = replace(setup, settings={"console": {"port": free_port()}})
    with open_plant(setup) as plant, ExitStack() as screens:
        began = time.monotonic()
        plant.start()
        plant.wait_until_ready()
        report = {"ready_s": round(time.monotonic() - began, 2)}
        process = psutil.Process(plant.station.process.pid)
        if wanted.console:
            open_console(plant, screens)
            plant.run_for(3)
        if wanted.idle_s:
            report["idle"] = idle(plant, process, wanted.idle_s)
        began, levels = time.monotonic(), []
        plant.controller.to_feed = wanted.slabs
        for part in range(1, SAMPLES + 1):
            left = wanted.slabs - wanted.slabs * part // SAMPLES
            plant.wait(lambda left=left: plant.controller.to_feed <= left, float("inf"))
            levels.append(level(process, wanted.slabs - left))
        report["slabs_a_minute"] = round(60 * (wanted.slabs - 1) / (time.monotonic() - began))
        report |= plant.finish() | {"starts": plant.station.starts, "ms": stages(read_rows(plant.state_dir))}
        report["late_because"] = [row.reason for row in read_rows(plant.state_dir) if row.status in (6, 7)][:20]
    for key, value in report.items():
        print(f"{key}: {json.dumps(value)}")
    print(*map(json.dumps, levels), sep="\n")
    return int(bool(report["mixed_up"]) or report["logged"] != report["slabs"])


if __name__ == "__main__":
    raise SystemExit(main())
