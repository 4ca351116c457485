"""The game in words, for training language models."""

from typing import Any

from gofish_agents.envs.gym_env import GoFishGymEnv
from gofish_agents.pool import Opponents
from gofish_agents.text_agent import TRIES, refusal
from gofish_env import GoFishError, Rules, View
from gofish_env.rules import RulesLike, as_rules, check_options
from gofish_env.text import news

WORST_RETURN = -1.0


class TextEnv:
    """This seats a model against agents. `reset` gives a prompt, and `step` takes an answer.

    It fits TRL's `environment_factory`, which offers the model every public method but `reset`
    and `get_reward` as a tool. So `step` is the only other one, and its docstring is for the model.

    Args:
        rules: a `Rules`, a preset's name or a file.
        opponents: as in the Gymnasium environment.
        seat: the model's seat. By default it is drawn for each game.
        **options: any field of `Rules`.
    """

    def __init__(
        self,
        rules: RulesLike = "classic",
        *,
        opponents: Opponents = "memory",
        seat: int | None = None,
        **options: Any,
    ) -> None:
        check_options(options, TextEnv)
        self.rules: Rules = as_rules(rules, **options)
        """These are the rules of every game."""
        self._env = GoFishGymEnv(self.rules, opponents=opponents, seat=seat, on_illegal="raise")
        self._seat = 0
        self._refused = 0

    @property
    def view(self) -> View:
        """The view is what the model's seat knows. `view.text()` is the whole prompt."""
        return self._env.game.view(self._seat)

    @property
    def done(self) -> bool:
        """This is true once the game is over, or has been forfeited."""
        return self._refused == TRIES or self._env.game.over

    def reset(self, seed: int | None = None, **row: Any) -> str:
        """Deal a game, and return its prompt. The rest of a dataset's `row` is ignored."""
        self._seat = int(self._env.reset(seed=seed)[1]["seat"])
        self._refused = 0
        return self.view.text()

    def step(self, answer: str) -> str:
        """Make your ask in the game of Go Fish. Two refused asks in a row lose the game.

        Args:
            answer: Your ask, in the form that the game gave you.

        Returns:
            What has happened since, and how the game now stands.
        """
        if self.done:
            raise GoFishError("the game is over: no more asks can be made until the next reset")
        view = self.view
        try:
            action = view.parse(answer)
        except GoFishError as error:
            self._refused += 1
            return "Game over: two refused answers in a row lose." if self.done else refusal(error)
        self._refused = 0
        self._env.step(action)
        return news(self.view, len(view.events))

    def get_reward(self) -> float:
        """Return the seat's result. A game that is forfeited or unfinished gets -1, the worst."""
        game = self._env.game
        return game.returns()[self._seat] if game.over else WORST_RETURN
