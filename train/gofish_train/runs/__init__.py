"""A run's folder: its checkpoints, curves and report, and comparing runs."""
