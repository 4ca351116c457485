"""Our own learners, in plain PyTorch. Each file reads from top to bottom beside its paper."""
