"""Times every history page, filter, report and export on a log of 5 million rows.

    python -m benchmarks.history

The log takes 4 GB in the temporary folder, and is built once. Exits with 1 if an answer takes 300 ms or more.
"""

import argparse
import hashlib
import itertools
import multiprocessing
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil

from benchmarks.long_log import BIG_LOT, MODELS, build
from station.config import Config
from station.records.clock import DAY, iso, local
from station.records.decisions import DecisionLog, read_rows, rows_by_id
from station.records.schema import MIGRATIONS
from station.simulator.plant import free_port

LIMIT_MS = 300
fetch = build_opener(ProxyHandler({})).open


def serve(config: Config) -> None:
    from station.console.server import listen, make_server

    make_server(config).run([listen(config.console)])


def long_log(rows: int) -> Path:
    folder = Path(tempfile.gettempdir()) / f"station-history-{rows}"
    stamp, schema = folder / "built", hashlib.sha256("".join(MIGRATIONS).encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != schema:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "state").mkdir(parents=True)
        build(folder / "state", rows)
        stamp.write_text(schema)
    return folder


def timed(title: str, url: str, console: psutil.Process, paths: Iterable[str]) -> float:
    took, busiest = {}, 0.0
    for path in paths:
        began, used = time.perf_counter(), sum(console.cpu_times()[:2])
        with fetch(url + path) as reply:
            reply.read()
        took[path] = 1000 * (time.perf_counter() - began)
        busiest = max(busiest, 1000 * (sum(console.cpu_times()[:2]) - used))
    worst = max(took, key=took.__getitem__)
    figures = statistics.median(took.values()), took[worst], busiest
    print(f"{title:<40}{len(took):>6}{''.join(f'{ms:>12.0f}' for ms in figures)}  {worst[:60]}")
    return took[worst]


def combinations(**filters: object) -> list[str]:
    picks = (pick for size in range(len(filters) + 1) for pick in itertools.combinations(filters.items(), size))
    return [urlencode(pick) for pick in picks]


def pages(url: str, console: psutil.Process, state_dir: Path, rows: int) -> float:
    early, middle, late = (row.time for row in rows_by_id(state_dir, [rows // 100, rows // 2, rows]).values())
    common = combinations(
        since=iso(early), until=iso(late), lot=BIG_LOT, product=1, grade="A", status=1, model=MODELS[3]
    )
    rare = combinations(
        since=iso(middle - 4000), until=iso(middle), lot=f"Block {rows // 5000 - 9}", product=2, grade="C", status=7,
        model=MODELS[0], slab=4711,
    )  # fmt: skip
    manual = combinations(since=iso(early), lot=BIG_LOT, product=3, model=MODELS[-1])
    days = [local(late).date() - back * DAY for back in range(60)]
    lots = [f"Block {block}" for block in range(rows // 10000, rows // 5000, 25)]
    groups = {
        "first page after the start": ["/history"],
        "history, filters that match much": [f"/history?{query}" for query in common],
        "history, filters that match little": [f"/history?{query}" for query in rare],
        "history, the manual lane": [f"/history?status=manual&{query}" for query in manual],
        "history, far back": [f"/history?{way}={rows // 3}&{query}" for way in ("before", "after") for query in common],
        "history, a lot's name in part": ["/history?lot=order", "/history?lot=nowhere"],
        "API, 1000 slabs": [f"/api/v1/slabs?limit=1000&{query}" for query in manual],
        "a slab's page": [f"/slabs/{row}" for row in range(1, rows, rows // 20)],
        "the review queue": [f"/review/cards/grid?limit=16{only}" for only in ("", "&why=sample", "&why=disagreeing")],
        "review and learning pages": ["/review", "/learning"],
        "shift reports": [f"/reports/shift?day={day}&shift={shift}" for day in days[:20] for shift in "123"],
        "day reports": [f"/reports/day?day={day}" for day in days],
        "the list of lots": ["/reports/lot", "/reports/lot?lot=block"],
        "lot reports": [f"/reports/lot?{urlencode({'lot': lot})}" for lot in lots],
        f"the report of a lot of {rows // 2:,}": [f"/reports/lot?{urlencode({'lot': BIG_LOT})}"],
    }
    print(f"{'':<40}{'pages':>6}{'p50 ms':>12}{'max ms':>12}{'max CPU ms':>12}  slowest")
    return max(timed(title, url, console, paths) for title, paths in groups.items())


def export(url: str, console: psutil.Process) -> None:
    began, lines, memory = time.perf_counter(), -1, [console.memory_info().rss]
    with fetch(f"{url}/api/v1/slabs.csv") as reply:
        while data := reply.read(4_000_000):
            lines += data.count(b"\n")
            memory.append(console.memory_info().rss)
    before, tenth, most = (value / 1e6 for value in (memory[0], memory[len(memory) // 10], max(memory)))
    print(f"Export of {lines:,} rows: {time.perf_counter() - began:.0f} s.", end=" ")
    print(f"The console had {before:.0f} MB before, {tenth:.0f} MB after a tenth, and {most:.0f} MB at most.")


def commits(state_dir: Path) -> None:
    """The line's two writes of each slab, on a copy of the log."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(state_dir, Path(folder) / "state"))
        first, worked = [], []
        with closing(DecisionLog(copy)) as log:
            for row in list(read_rows(copy, last=2000)):
                fresh = replace(row, id=None, time=time.time())
                began, used = time.perf_counter(), time.thread_time()
                [row_id] = log.write([replace(fresh, verdict="unknown", latency_ms=None)])
                first.append(1000 * (time.perf_counter() - began))
                worked.append(1000 * (time.thread_time() - used))
                log.write([replace(fresh, id=row_id)])
    for name, took in (("by the clock", first), ("of CPU", worked)):
        print(f"A slab's first commit, {name}: p50 {statistics.median(took):.2f} ms, p99 {sorted(took)[-20]:.2f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000, help="a multiple of 10,000")
    parser.add_argument("--pages-only", action="store_true", help="leave out the export and the commits")
    options = parser.parse_args()
    folder, port = long_log(options.rows), free_port()
    tables = {"camera": {"kind": "folder", "path": "."}, "plc": {"host": "127.0.0.1"}, "console": {"port": port}}
    products = {product: {"lanes": {"A": 1, "B": 2, "C": 3}} for product in range(1, 5)}
    config = Config.model_validate(tables | {"products": products}, context={"folder": folder})
    console = multiprocessing.get_context("spawn").Process(target=serve, args=(config,), daemon=True)
    console.start()
    while console.is_alive() and not psutil.Process(console.pid).net_connections("tcp"):
        time.sleep(0.1)
    url = f"http://127.0.0.1:{port}"
    fetch(f"{url}/static/mark.svg").close()
    slowest = pages(url, psutil.Process(console.pid), config.line.state_dir, options.rows)
    if not options.pages_only:
        export(url, psutil.Process(console.pid))
        commits(config.line.state_dir)
    print(f"The slowest answer took {slowest:.0f} ms, against a limit of {LIMIT_MS} ms.")
    sys.exit(slowest >= LIMIT_MS)


if __name__ == "__main__":
    main()
