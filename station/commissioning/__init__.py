"""Setting a line up, checking it, and keeping a copy of it."""
