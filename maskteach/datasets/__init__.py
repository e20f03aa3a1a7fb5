"""Collecting an agent's episodes as a Minari dataset."""
