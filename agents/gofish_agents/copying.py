"""Copying an agent that keeps notes, so that it can sit in several seats at once."""

import copy
import gc
import random
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import TypeVar

import numpy as np

Player = TypeVar("Player")


def copy_with_own_notes(player: Player) -> Player:
    """Return a deep copy that shares only the original's random generators and PyTorch weights.

    A copied generator would repeat the same draws in every game. Copied weights could fill the
    memory, and would miss any later training.
    """
    shared: tuple[type, ...] = (random.Random, np.random.Generator, np.random.RandomState)
    if torch := sys.modules.get("torch"):
        shared += (torch.Generator, torch.nn.Parameter)
    return copy.deepcopy(player, {id(part): part for part in _parts_of_kinds(player, shared)})


def _parts_of_kinds(whole: object, kinds: tuple[type, ...]) -> Iterator[object]:
    """Yield the objects of some kinds that `whole` holds, at any depth."""
    seen = {id(whole)}
    holders = [whole]
    while holders:
        for part in gc.get_referents(holders.pop()):
            # `deepcopy` never looks inside classes, modules and functions.
            if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
                continue
            seen.add(id(part))
            if isinstance(part, kinds):
                yield part
            else:
                holders.append(part)
