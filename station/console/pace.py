"""How fast slabs come, judged from the last few."""

from collections.abc import Sequence

IDLE_S = 60.0


def slabs_a_minute(times: Sequence[float], now: float) -> float:
    """It falls as soon as a slab is overdue, and is nothing after a minute without one."""
    recent = [time for time in times if now - time < 2 * IDLE_S]
    if not recent or now - recent[-1] > IDLE_S:
        return 0.0
    span = max(recent[-1] - recent[0], now - recent[1] - 1) if len(recent) > 1 else 0
    return 60 * (len(recent) - 1) / span if span > 0 else 1.0
