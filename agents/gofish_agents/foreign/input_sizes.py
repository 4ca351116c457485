"""Finding a model's observation from the size of its input."""

from gofish_env import Layout, Rules
from gofish_env.layouts import MAX_HISTORY_LENGTH
from gofish_env.observations import OBSERVATIONS


def nearest_layout(rules: Rules, observation: str, size: int) -> Layout:
    """Give the observation, at the history length that comes nearest to `size` if it has one."""
    if not OBSERVATIONS[observation].history_length:
        return Layout(rules, observation)
    one, two = (Layout(rules, observation, length).size for length in (1, 2))
    length = 1 + (size - one) // (two - one)
    return Layout(rules, observation, min(max(length, 1), MAX_HISTORY_LENGTH))


def has_usual_length(layout: Layout) -> bool:
    """Tell whether a layout has its default history length. Any other can fit a size by chance."""
    return layout == Layout(layout.rules, layout.name)
