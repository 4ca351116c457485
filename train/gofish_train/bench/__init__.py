"""The benchmark for RL algorithms, which `gofish bench` runs. An algorithm is given a `Task`."""

from gofish_train.bench.task import Task

__all__ = ["Task"]
