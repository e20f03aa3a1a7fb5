"""Work in other processes: children, jobs, env workers and Ray."""
