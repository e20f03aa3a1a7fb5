"""Gathering an agent's successful episodes into a Minari dataset."""
