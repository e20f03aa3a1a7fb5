"""Scoring agents, on suites too, and comparing variants over seeds."""
