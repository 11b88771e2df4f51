"""All of learning that needs no torch."""
