"""Grades marble slabs on a conveyor: a slab gets its own grade in time, or goes to the manual lane."""

import os
from pathlib import Path

# Both libraries report usage to their makers by default, and read these switches when they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# A link to the repository's `models/`, so that the demo bundle and the recipes are found in a wheel and a checkout.
SHIPPED = Path(__file__).parent / "shipped"
