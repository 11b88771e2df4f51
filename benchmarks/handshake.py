"""A million slabs through the handshake under random faults. Exits with 1 if any promise is broken.

python -m benchmarks.handshake [--slabs N] [--seed FIRST]
"""

import argparse
import json
import time
from collections import Counter

from tests.plc.world import FAULTS, World

# Each seed is another line: its own trigger, camera, scan, poll, budget and zone.
SLABS_A_SEED = 1000


def main() -> int:
    parser = argparse.ArgumentParser(description="Run slabs through the handshake under random faults.")
    parser.add_argument("--slabs", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    wanted = parser.parse_args()
    if wanted.slabs < 1:
        parser.error("--slabs must be at least 1")
    counts: Counter[str] = Counter()
    breaches: dict[int, Counter[str]] = {}
    for seed, done in enumerate(range(0, wanted.slabs, SLABS_A_SEED), wanted.seed):
        referee = World(seed).run(min(SLABS_A_SEED, wanted.slabs - done))
        counts += referee.counts
        if referee.breaches:
            breaches[seed] = referee.breaches
    report = {
        **{name: counts[name] for name in ("slabs", "armed", "graded", "manual")},
        "mixed_up": sum(each["mixed up"] for each in breaches.values()),
        "breaches_by_seed": breaches,
        "faults": {name: counts[name] for name in FAULTS},
        "cpu_s": round(time.process_time()),
    }
    print(json.dumps(report, indent=2))
    return int(bool(breaches) or counts["graded"] <= counts["slabs"] / 2)


if __name__ == "__main__":
    raise SystemExit(main())
