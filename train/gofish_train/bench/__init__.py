"""The benchmark for RL algorithms, which `gofish bench` runs. An algorithm is given a `Task`."""

from gofish_train.bench.tasks.task import Task

__all__ = ["Task"]
