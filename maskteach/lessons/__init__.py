"""Shipped lessons, run configs and a trained walker."""
