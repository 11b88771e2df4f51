"""The random sample: one slab in fifty, drawn by its number alone, so that no decision can sway it."""

# Steps of the golden ratio spread the draws evenly, and fall in with no pattern in which slabs are sawn or loaded.
_STEP, _CIRCLE = 2654435761, 2**32
SHARE = 0.02

DRAW = f"slab * {_STEP} % {_CIRCLE}"
"""In SQL. The slabs with the lowest draws are a smaller sample of the same kind."""
IN_SAMPLE = f"{DRAW} < {int(SHARE * _CIRCLE)}"


def in_sample(slab: int) -> bool:
    return slab * _STEP % _CIRCLE < int(SHARE * _CIRCLE)
