"""The command line and the teaching window."""
