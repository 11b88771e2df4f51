"""The console beside a line at 200 slabs a minute, with a budget of 250 ms.

    python benchmarks/console.py [--slabs N] [--rows N]

It times each decision from the write to the PLC until Chromium has painted it. Then it counts late slabs with ten
consoles open, during exports of a long log, and while the console is killed again and again. Last, it times the
notice that the station is lost. Nine of the ten browsers stand for other PCs, so they run at low priority.
"""

import argparse
import os
import shutil
import signal
import statistics
import threading
import time
import urllib.request
from contextlib import suppress
from datetime import datetime

import long_log
import psutil
from playwright.sync_api import sync_playwright

from station.simulator.plant import Setup, free_port, open_plant

PATIENCE_S = 300
# A task queued from an animation frame runs just after that frame has been painted.
WATCH = """
window.painted = {};
window.lostAt = [];
new MutationObserver(() => {
  const slab = document.getElementById("latest")?.dataset.slab;
  const lost = document.body?.classList.contains("lost");
  requestAnimationFrame(() => setTimeout(() => {
    if (slab) painted[slab] ??= Date.now();
    if (lost) lostAt.push(Date.now());
  }));
}).observe(document, { subtree: true, attributeFilter: ["data-slab", "class"] });
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--slabs", type=int, default=200, help="for each trial")
    parser.add_argument("--rows", type=int, default=500_000, help="in the log that is exported")
    parser.add_argument("--budget-ms", type=int, default=250)
    options = parser.parse_args()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    setup = Setup(budget_ms=options.budget_ms, settings={"console": {"port": port}})
    with open_plant(setup) as plant, sync_playwright() as playwright:
        plant.state_dir.mkdir()
        long_log.build(plant.state_dir, options.rows)
        plant.start()
        plant.wait_until_ready()
        plant.wait(lambda: plant.heard("console ready"), PATIENCE_S)
        trial("No browser", plant, options.slabs)

        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = open_console(playwright.chromium.launch(executable_path=chromium), url)
        to_screen(page, trial("One console", plant, options.slabs))

        own = set(psutil.Process().children(recursive=True))
        elsewhere = playwright.chromium.launch(executable_path=chromium)
        for _ in range(9):
            open_console(elsewhere, url)
        for process in set(psutil.Process().children(recursive=True)) - own:
            with suppress(psutil.Error, ProcessLookupError):
                for thread in process.threads():
                    os.setpriority(os.PRIO_PROCESS, thread.id, 19)
        to_screen(page, trial("Ten consoles", plant, options.slabs))
        elsewhere.close()

        exported = []
        trial("Exporting", plant, options.slabs, lambda over: export(url, exported, over))
        print(f"  {sum(exported):,} rows exported meanwhile")

        kills = []
        trial("Killing the console", plant, options.slabs, lambda over: kill(plant, kills, over))
        print(f"  {len(kills)} kills; the line started {plant.station.starts} time")

        for words, whose, stop in (
            ("console frozen", console_pid, signal.SIGSTOP),
            ("line frozen", lambda plant: plant.station.process.pid, signal.SIGSTOP),
            ("console killed", console_pid, signal.SIGKILL),
        ):
            page.wait_for_function("() => !document.body.classList.contains('lost')", timeout=PATIENCE_S * 1000)
            page.wait_for_timeout(1000)
            pid, began = whose(plant), time.time()
            os.kill(pid, stop)
            try:
                # A killed console may be back before there is any need for the notice.
                page.wait_for_timeout(4000)
                lost_at = page.evaluate("since => lostAt.find(time => time > since)", 1000 * began)
            finally:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)
            print(f"Notice, {words}: {f'{lost_at / 1000 - began:.2f} s' if lost_at else 'none within 4 s'}")
        print(f"Mixed up: {plant.finish()['mixed_up']}")


def open_console(browser, url):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.add_init_script(WATCH)
    page.goto(url, timeout=PATIENCE_S * 1000)
    return page


def trial(name, plant, slabs, meanwhile=lambda over: None):
    """Feed slabs, print how they fared, and give their records."""
    before, over = plant.audit.summary()["late"], threading.Event()
    console = psutil.Process(console_pid(plant))
    console.cpu_percent()
    beside = threading.Thread(target=meanwhile, args=(over,))
    beside.start()
    plant.controller.to_feed = slabs
    plant.wait(lambda: not (plant.controller.to_feed or plant.controller.passages), slabs + PATIENCE_S)
    cost = ""
    with suppress(psutil.NoSuchProcess):
        cost = f"; console {console.cpu_percent():.0f}% of a core, {console.memory_info().rss / 1e6:.0f} MB"
    over.set()
    beside.join()
    plant.run_for(1)
    records = [each.record for each in plant.audit.latest()[-slabs:] if each.record and each.record["latency_ms"]]
    late = plant.audit.summary()["late"] - before
    print(
        f"{name}: {late} of {slabs} late; latency {spread([each['latency_ms'] for each in records])}{cost}", flush=True
    )
    return records


def to_screen(page, records):
    painted, waits = page.evaluate("painted"), []
    for record in records:
        named_ms = 1000 * datetime.fromisoformat(record["time"]).timestamp()
        sent_ms = named_ms + record["timings"].get("arm", 0) + record["latency_ms"]
        if str(record["slab"]) in painted:
            waits.append(painted[str(record["slab"])] - sent_ms)
    print(f"  decision to screen {spread(waits)}; {len(records) - len(waits)} were overtaken before they were painted")


def spread(ms):
    cuts = statistics.quantiles(ms, n=100, method="inclusive")
    return f"p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms, most {max(ms):.0f} ms"


def export(url, rows, over):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while not over.is_set():
        with direct.open(f"{url}/api/v1/slabs.csv", timeout=PATIENCE_S) as csv:
            while not over.is_set() and (piece := csv.read(1 << 16)):
                rows.append(piece.count(b"\n"))


def kill(plant, kills, over):
    while not over.wait(2):
        if (pid := console_pid(plant)) not in kills:
            os.kill(pid, signal.SIGKILL)
            kills.append(pid)


def console_pid(plant):
    return plant.heard("console ready")[-1]["pid"]


if __name__ == "__main__":
    main()
