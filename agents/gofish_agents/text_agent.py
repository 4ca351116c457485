"""A language model as an agent."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from gofish_agents.agent import Agent, check_turn
from gofish_env import GoFishError, View
from gofish_env.errors import brief
from gofish_env.game import FORFEIT, Forfeit
from gofish_env.io import as_choice

TRIES = 2


class TextAgent(Agent):
    """A `TextAgent` plays by a function that answers prompts, such as a language model.

    Each prompt is a whole `view.text()`, and `view.parse` reads the answer. A refused answer gets
    one more try, with the reason. A second refusal forfeits the game.

    Args:
        function: takes a list of prompts, one for each game that is waiting, and returns as many
            answers. None counts as an empty one.
        name: what results call the agent. By default it is the function's name.
        on_bad_answer: `forfeit`, or `random` to make a random legal ask and play on. Random asks
            win many games, so the win share then flatters a model that answers badly.

    Example:
        ```python
        agent = TextAgent(lambda prompts: [my_model(prompt) for prompt in prompts])
        print(gofish_agents.evaluate(agent, "random", "tiny", games=20))
        ```
    """

    def __init__(
        self,
        function: Callable[[list[str]], Sequence[str | None]],
        *,
        name: str | None = None,
        on_bad_answer: str = "forfeit",
    ) -> None:
        if not callable(function):
            raise GoFishError(f"TextAgent takes a function of some prompts, not {brief(function)}")
        self.function = function
        self._counts: Counter[str] = Counter()  # shared with any copy that `for_game` makes
        self.on_bad_answer = as_choice("on_bad_answer", on_bad_answer, ("forfeit", "random"))
        self.name = name or getattr(function, "__name__", type(function).__name__)

    @property
    def answers(self) -> int:
        """This counts the asks that the model has been prompted for."""
        return self._counts["answers"]

    @property
    def bad_answers(self) -> int:
        """This counts the asks for which both of the model's tries were refused."""
        return self._counts["bad"]

    def with_own_counts(self) -> "TextAgent":
        """Return the same player, with counts of its own that start at 0."""
        other = copy.copy(self)
        other._counts = Counter()
        return other

    def act(self, view: View, rng: np.random.Generator) -> int | Forfeit:
        """Prompt the model for one ask."""
        return self.act_batch([view], [rng])[0]

    def act_batch(
        self, views: Sequence[View], rngs: Sequence[np.random.Generator]
    ) -> Sequence[int | Forfeit]:
        """Prompt the model for all these games at once, and once more for those it got wrong."""
        for view in views:
            check_turn(view)
        actions: list[int | Forfeit] = [FORFEIT] * len(views)
        prompts = {index: view.text() for index, view in enumerate(views)}
        for _ in range(TRIES):
            for index, answer in zip([*prompts], self._ask([*prompts.values()]), strict=True):
                try:
                    actions[index] = views[index].parse(answer)
                    del prompts[index]
                except GoFishError as error:
                    prompts[index] += f"\n\n{refusal(error)}"
        if self.on_bad_answer == "random":
            for index in prompts:
                actions[index] = int(rngs[index].choice(views[index].legal_actions()))
        self._counts.update(answers=len(views), bad=len(prompts))
        return actions

    def _ask(self, prompts: list[str]) -> list[str]:
        count = len(prompts)
        answers = self.function(prompts) if prompts else []
        whole = isinstance(answers, list | tuple | np.ndarray) and len(answers) == count
        if not whole or not all(isinstance(answer, str | None) for answer in answers):
            raise GoFishError(
                f"agent {self.name} must return a list with a string for each prompt, "
                f"{count} in all, not {brief(answers)}"
            )
        return [answer or "" for answer in answers]


def refusal(error: GoFishError) -> str:
    """Return what a model is told after a bad answer."""
    return f"Your last answer was refused. {error}"
