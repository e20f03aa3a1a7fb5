"""Actors that collect rollouts, on this machine or on Ray."""
