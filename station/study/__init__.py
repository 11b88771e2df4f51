"""The published experiments, on anyone's stone."""
