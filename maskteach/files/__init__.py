"""Reading and writing YAML as people type it, for lessons, configs and suites."""
