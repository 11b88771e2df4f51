"""Reading, preparing and checking pictures."""
