"""The teacher: from a lesson or Python code, and an env's own mask, to the mask of each step."""
