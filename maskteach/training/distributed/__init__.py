"""Collecting rollouts with Ray actors."""
