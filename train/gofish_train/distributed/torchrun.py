"""What `torchrun` has told this process. Reading it does not wait for PyTorch to load."""

import os


def torchrun_rank_and_count() -> tuple[int, int]:
    """Return this process's rank and the number of ranks, or (0, 1) outside `torchrun`."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def is_torchrun_follower() -> bool:
    """Return whether `torchrun` started this process as any rank but 0."""
    return torchrun_rank_and_count()[0] > 0
