"""Jobs and rollouts on a Ray cluster. Importing these modules neither imports nor starts Ray."""
