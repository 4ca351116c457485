"""The old home of `ILLEGAL`, until the algorithms have moved."""

from gofish_train.networks import ILLEGAL

__all__ = ["ILLEGAL"]
