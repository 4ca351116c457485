"""A language model as an agent."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from gofish_agents.agent import Agent, check_turn
from gofish_env import GoFishError, View
from gofish_env.errors import brief

TRIES = 2


class TextAgent(Agent):
    """An agent from a function that answers prompts, such as a language model.

    Each prompt is a whole `view.text()`, and `view.parse` reads the answer. A refused answer gets
    one more try, with the reason. After a second, the agent makes a random legal ask.

    Args:
        function: takes a list of prompts, one for each game that is waiting, and returns as many
            answers. None counts as an empty one.
    """

    def __init__(
        self, function: Callable[[list[str]], Sequence[str | None]], *, name: str | None = None
    ) -> None:
        if not callable(function):
            raise GoFishError(f"TextAgent takes a function of some prompts, not {brief(function)}")
        self._function = function
        self._counts: Counter[str] = Counter()  # shared with any copy that `for_game` makes
        self.name = name or getattr(function, "__name__", type(function).__name__)

    @property
    def answers(self) -> int:
        """The asks that it has been prompted for."""
        return self._counts["answers"]

    @property
    def bad_answers(self) -> int:
        """Those of them that it made at random."""
        return self._counts["bad"]

    def counted_apart(self) -> "TextAgent":
        """The same player, with counts of its own."""
        twin = copy.copy(self)
        twin._counts = Counter()
        return twin

    def act(self, view: View, rng: np.random.Generator) -> int:
        return self.act_batch([view], [rng])[0]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int]:
        for view in views:
            check_turn(view)
        actions, prompts = {}, dict(enumerate(view.text() for view in views))
        for _ in range(TRIES):
            for index, answer in zip([*prompts], self._ask([*prompts.values()]), strict=True):
                try:
                    actions[index] = views[index].parse(answer)
                    del prompts[index]
                except GoFishError as error:
                    prompts[index] += f"\n\n{refusal(error)}"
        for index in prompts:
            actions[index] = int(rngs[index].choice(views[index].legal_actions()))
        self._counts.update(answers=len(views), bad=len(prompts))
        return [actions[index] for index in range(len(views))]

    def _ask(self, prompts: list[str]) -> list[str]:
        count, answers = len(prompts), self._function(prompts) if prompts else []
        whole = isinstance(answers, list | tuple | np.ndarray) and len(answers) == count
        if not whole or not all(isinstance(answer, str | None) for answer in answers):
            raise GoFishError(
                f"agent {self.name} must return a list with a string for each prompt, "
                f"{count} in all, not {brief(answers)}"
            )
        return [answer or "" for answer in answers]


def refusal(error: GoFishError) -> str:
    """What a model is told after a bad answer."""
    return f"Your last answer was refused. {error}"
