"""Teachers, and the adapters that put one beside each env."""
