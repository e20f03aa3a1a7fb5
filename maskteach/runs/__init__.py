"""What a run is: its config, its folder, its snapshots, and the agent that they hold."""
