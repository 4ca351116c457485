"""Masked forms of Stable-Baselines3's algorithms that have no masks of their own."""

from gofish_train._sb3.masking import MaskedDQN

__all__ = ["MaskedDQN"]
