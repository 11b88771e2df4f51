"""All that needs torch: networks, tuning and export."""

from importlib.util import find_spec

from station.errors import InputError


def require_torch(job: str) -> None:
    """Call this before importing a module that needs torch: a station that only grades has no torch."""
    if not (find_spec("torch") and find_spec("timm")):
        raise InputError(f"{job} needs torch and timm. In the project's folder, run: pip install '.[train]'")
