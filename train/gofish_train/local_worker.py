"""A worker that rank 0 starts on its own machine: `python -m gofish_train.local_worker`."""

import logging
import os
import sys
import threading
from pathlib import Path


def main(folder: str, rank: int, count: int) -> None:
    """Meet rank 0 through a folder that only its user can write to, and train beside it."""
    _end_with_rank_0(rank)

    import cloudpickle

    from gofish_env import GoFishError
    from gofish_train import briefing, trainer
    from gofish_train.distributed import launching

    logging.getLogger("gofish").setLevel(logging.ERROR)  # rank 0 gives the same notices
    try:
        config = cloudpickle.loads(Path(folder, launching.JOB_FILE).read_bytes())
        workers = launching.meet(folder, rank, count)
        trainer.follow(workers, config, briefing.receive(workers).checkpoint)
    except GoFishError as error:
        # This is said while still connected, since rank 0 ends this process as soon as it is not.
        print(f"Worker {rank} stops: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _end_with_rank_0(rank: int) -> None:
    """End this process when the pipe from rank 0 closes.

    The pipe is first moved off standard input. On Windows, a library such as SciPy hangs as it
    loads if another thread is waiting to read there.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(pipe, 1)
        try:
            print(f"Worker {rank} stops: rank 0 has ended", file=sys.stderr)
        finally:
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
