"""Joining a Ray cluster, running tasks on it, and a sandbox with one inside."""
