"""What the station keeps: the decision log and the pictures."""
