"""What every worker of a run does: make the learner, and go through its rollouts in step.

`python -m gofish_train.worker` is a local worker, which rank 0 starts.
"""

import contextlib
import itertools
import json
import logging
import pkgutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import safetensors.numpy
import torch

from gofish_env import GoFishError
from gofish_train import launching
from gofish_train.algorithms.learner import Learner, Outcome, Saved
from gofish_train.algorithms.rulesets import Ruleset
from gofish_train.algorithms.workers import ALONE, Workers
from gofish_train.config.training import Config
from gofish_train.networks.model import Model

_LEARNERS = {
    "maskable-ppo": "gofish_train.sb3.learner:MaskablePPOLearner",
    "ppo": "gofish_train.algorithms.ppo:PPO",
    "mmd": "gofish_train.algorithms.mmd:MMD",
    "nfsp": "gofish_train.algorithms.nfsp:NFSP",
}

State = tuple[dict[str, Any], dict[str, Any]]


def learner_for(
    config: Config,
    saved: Saved | None,
    workers: Workers = ALONE,
    make_model: Callable[[], Model] | None = None,
) -> Learner:
    """This worker's learner, with the weights of rank 0's."""
    with workers.apart():
        kind = pkgutil.resolve_name(_LEARNERS[config.algorithm])
        learner: Learner = kind(config, saved, workers, make_model)
    for model in learner.models.values():
        workers.copy_from_first([*model.module.parameters(), *model.module.buffers()])
    return learner


def begin(learner: Learner) -> Iterator[tuple[Ruleset, Outcome]]:
    """The rollouts that are left. The first is learnt from now, to show that the config runs."""

    def rollouts() -> Iterator[tuple[Ruleset, Outcome]]:
        while learner.steps < learner.config.steps:
            yield learner.improve()

    return itertools.chain([*itertools.islice(rollouts(), 1)], rollouts())


def run(
    learner: Learner,
    rollouts: Iterable[tuple[Ruleset, Outcome]],
    after: Callable[[Ruleset, Outcome, State | None], None] = lambda *_: None,
    save: Callable[[State], None] = lambda _: None,
) -> None:
    """Go through the rollouts. Ctrl-C or SIGTERM at any worker raises `KeyboardInterrupt` in all.

    Args:
        after: called after each, with the learner's state if a checkpoint is due.
        save: called before that is raised, unless a checkpoint has just been due.
    """
    config, workers = learner.config, learner.workers
    with _stop_requests() as stop:
        for ruleset, outcome in rollouts:
            due = learner.steps >= config.steps or learner.has_passed(config.checkpoint_every)
            state = learner.state() if due else None
            with workers.apart():
                after(ruleset, outcome, state)
            if workers.sum([stop.is_set()])[0]:
                state = None if due else learner.state()
                with workers.apart():  # `torchrun` would end rank 0 as soon as another left
                    if state:
                        save(state)
                raise KeyboardInterrupt


def send_start(workers: Workers, config: Config, saved: Saved | None) -> None:
    """Tell the other ranks what to train, since they have no sight of the run's folder."""
    if workers.count > 1:
        about = {"config": config.to_table(), "saved": saved and saved[1]}
        workers.broadcast(json.dumps(about).encode())
        workers.broadcast(safetensors.numpy.save(dict(saved[0]) if saved else {}))


def follow(workers: Workers, own: Config | None) -> Learner:
    """Train as any rank but 0.

    Args:
        own: the config that this process was given, if any, which may hold classes and functions.
    """
    with workers.apart():
        pass  # rank 0 reads the folder
    about = json.loads(workers.broadcast(b""))
    tensors = safetensors.numpy.load(workers.broadcast(b""))
    config = Config(**about["config"])
    if own:
        code = {key: value for key, value in own if callable(value)}
        if changes := own.differences(config).keys() - {"workers", *code}:
            raise GoFishError(f"every rank needs rank 0's config, but {min(changes)} differs")
        config = config.replace(**code)
    torch.set_num_threads(config.threads)
    learner = learner_for(config, about["saved"] and (tensors, about["saved"]), workers)
    with workers.apart():
        pass  # rank 0 exports the policy
    rollouts = begin(learner)
    with workers.apart():
        pass  # rank 0 prepares the folder
    run(learner, rollouts)
    return learner


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C or SIGTERM into a flag, so that no update is cut in half.

    Only a second Ctrl-C insists. SIGTERM often comes twice: from SLURM, and again from `torchrun`.
    """
    stop = threading.Event()

    def request(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _main(folder: str, rank: str) -> None:
    logging.getLogger("gofish").setLevel(logging.ERROR)  # rank 0 gives the same notices
    try:
        config, workers = launching.as_started(folder, int(rank))
        follow(workers, config)
    except GoFishError as error:
        # Said while still connected, since rank 0 ends this process as soon as it is not.
        print(f"Worker {rank} stops: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    _main(*sys.argv[1:])
