"""Many games of one learner against agents: what the Gymnasium and SB3 environments all wrap."""

import itertools
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.envs import learner_step as kernel
from gofish_agents.envs import starts
from gofish_agents.envs.learner_step import ANY_SEAT, LEARNER, OVER, SETUP, Step
from gofish_agents.envs.starts import Indices
from gofish_agents.play.seated_games import SeatedGames
from gofish_agents.play.seating import WHOLE_WIN
from gofish_agents.pool import Opponents, weighted_opponents
from gofish_env import Game, GoFishError, IllegalActionError, Layout
from gofish_env.checks import as_actions, as_batch_size, as_seat, why_illegal
from gofish_env.core.rewards import RewardLike, reward_weights
from gofish_env.episodes import FAILED, FORFEIT, UNDEALT, as_dealers, as_on_illegal, never_acts
from gofish_env.game import game_at
from gofish_env.io import as_flag
from gofish_env.jit import as_threads
from gofish_env.layouts import offsets_of, reads_whole_log, spaces_of
from gofish_env.observations import numbering
from gofish_env.positions import GameCopies
from gofish_env.render import Renderer
from gofish_env.rules import RulesLike, as_rules

MAX_FORFEITS = 40
"""This many forfeits stop a learner that did not choose `on_illegal`. Environment checkers ignore
the mask, and make about 15 between them."""

_NO_ACTIONS = np.zeros(0, np.int64)
_BLOCK_STEPS = 32
_BLOCK_BYTES = 2**17
_NEW_ARRAYS = Step._fields.index("last_observations")
_USE_THE_MASK = (
    "Choose among the actions that info['action_mask'] or action_masks() allows. With "
    "Stable-Baselines3, that takes sb3-contrib's MaskablePPO, and its MaskableEvalCallback or "
    "evaluate_policy. An algorithm without masks, such as PPO, A2C or DQN, learns nothing from "
    'forfeits: give it on_illegal="random". To forfeit on purpose, pass on_illegal="forfeit".'
)


class IllegalActionWarning(UserWarning):
    """A learner ignored its action mask."""


class LearnerGames:
    """`LearnerGames` steps many games, each between a learner and its opponents.

    Its keywords are those of every learner environment.

    Args:
        count: how many games there are.
        autoreset: `NEXT_STEP`, `SAME_STEP` or `DISABLED`.
        whole_logs: whether to keep every event, which `game` and `render` need.
        rules: a `Rules`, a preset's name or a file.
        opponents: one agent; one for each other seat, clockwise; a `Pool`; or `{agent: weight}`.
        seat: the learner's seat. By default it is drawn for each game.
        observation: `summary`, `sorted`, `hand`, `recent`, or `history` of `history_length` events.
        reward: `win`, `books`, or weights such as `{"win": 0.5, "books": 0.15}`.
        on_illegal: `forfeit` ends the game as the worst loss; `raise` changes nothing; `random`
            plays a legal action instead. An action out of range always raises. By default an
            illegal action forfeits, until the 40th raises `IllegalActionError`.
        hidden_hands: add every hand to the info, for critics. It must never reach a policy.
        copy: return new arrays from each step. Otherwise each step overwrites the last one's.
        **options: any field of `Rules`.

    Attributes:
        any_ended: whether the latest step ended a game. It is quicker to read than the array.
        any_illegal: whether the latest step had an illegal action.
    """

    def __init__(
        self,
        count: int,
        autoreset: int,
        whole_logs: bool,
        /,
        rules: RulesLike = "classic",
        *,
        opponents: Opponents = "memory",
        seat: int | None = None,
        observation: str = "summary",
        history_length: int | None = None,
        reward: RewardLike = "win",
        on_illegal: str | None = None,
        hidden_hands: bool = False,
        threads: int = 1,
        copy: bool = True,
        **options: Any,
    ) -> None:
        self.rules = rules = as_rules(rules, **options)
        self.layout = Layout(rules, observation, history_length)
        self.count = count = as_batch_size("num_envs", count, self.layout.size)
        self.observation_space, self.action_space = spaces_of(self.layout)
        self.shows_hands = as_flag("hidden_hands", hidden_hands)
        self.copies = as_flag("copy", copy)
        self.any_ended = self.any_illegal = False
        self._autoreset = autoreset
        self._offsets = offsets_of(self.layout)
        self._setup = np.zeros(1, SETUP)
        self._setup["weights"] = reward_weights(reward)
        self._setup["at"] = self._offsets
        self._setup["on_illegal"] = FORFEIT if on_illegal is None else as_on_illegal(on_illegal)
        self._setup["autoreset"] = autoreset
        self._setup["seat"] = ANY_SEAT if seat is None else as_seat(rules, "seat", seat)
        self._counts_forfeits = on_illegal is None
        self._forfeits = 0
        self._flags = np.zeros(3, np.bool_)
        self._scratch = np.zeros(rules.num_actions, np.int64)
        whole_logs |= reads_whole_log(self.layout.name)
        history = self.layout.history_length
        self._seated = SeatedGames(rules, count, as_threads(threads), history, whole_logs)
        self._blank = self._first_step()
        self._unused_steps: list[Step] = []
        self._latest: Step | None = None
        self._seeded = False
        self.set_opponents(opponents)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the spare arrays, so that a copy makes its own for its further steps."""
        return {**vars(self), "_unused_steps": []}

    @property
    def agents(self) -> list[Agent | None]:
        """The list holds None for the learner, and then every agent that may have a seat."""
        return self._seated.agents

    def check_started(self) -> None:
        """Raise `GoFishError` unless there are games in play."""
        if self._latest is None:
            raise GoFishError("the environment has no game in play: call reset() first")

    def masks(self) -> NDArray[np.bool_]:
        """Return the masks of the latest step, whatever the caller has since done to its copy."""
        self.check_started()
        masks = np.empty(self._blank.masks.shape, np.int8)
        kernel.write_masks(self._seated.games, self._seated.slots, self._setup, masks)
        return masks.view(np.bool_)

    def hidden_hands(self) -> NDArray[np.float32]:
        """Omniscient: return every hand, as [games, seats clockwise from the learner's, wants]."""
        hands = np.empty((self.count, self.rules.players, self.rules.width), np.float32)
        kernel.write_hands(self._seated.games, self._seated.slots, hands)
        return hands

    def to_engine_actions(self, actions: Any) -> NDArray[np.int64]:
        """Return the numbers that a `Game` uses for one of the learner's actions in each game."""
        self.check_started()
        checked = as_actions(actions, self.count)
        return numbering.to_engine(self._seated.games, self._offsets, checked)

    def from_engine_actions(self, actions: Any) -> NDArray[np.int64]:
        """Return the numbers that `step` takes now, for an action of a `Game` in each game."""
        self.check_started()
        checked = as_actions(actions, self.count)
        return numbering.from_engine(self._seated.games, self._offsets, checked)

    def action_orders(self) -> NDArray[np.int64]:
        """Return a `Game`'s number for every action that `step` takes now, as [games, actions]."""
        return numbering.action_orders(self._seated.games, self._offsets)

    def game(self, index: int) -> Game:
        """Return a copy of one game, if whole logs are kept."""
        self.check_started()
        return game_at(self.rules, self._seated.games, self._seated.logs, index)

    def frame(self, renderer: Renderer, index: int) -> Any:
        """Render one game from its learner's seat."""
        return renderer.render(self.game(index), int(self._seated.slots["seat"][index]))

    def render(self, renderer: Renderer) -> tuple[Any, ...] | None:
        """Return a frame for each game. A window shows the first game only, and returns None."""
        if renderer.mode == "human":
            self.frame(renderer, 0)
        elif renderer.mode:
            return tuple(self.frame(renderer, index) for index in range(self.count))
        return None

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from each slot's next game on, and start `take_results` afresh."""
        new, weights, mixed = weighted_opponents(opponents, self.rules)
        # Games in play keep their opponents, so those stay on the list, after the new ones.
        players = self._seated.slots["players"]
        old = [self.agents[index] for index in np.unique(players) if index != LEARNER]
        agents = list({id(agent): agent for agent in [None, *new, *old]}.values())
        places = {id(agent): index for index, agent in enumerate(agents)}
        probs = np.zeros((len(weights), len(agents)))
        for agent, column in zip(new, weights.T, strict=True):
            probs[:, places[id(agent)]] += column
        probs = probs.cumsum(axis=1)
        moved_to = np.array([places.get(id(agent), LEARNER) for agent in self.agents or [None]])
        players[:] = moved_to[players]
        self._cumulative_probs = probs / probs[:, -1:]
        self._results = np.zeros((len(self._seated.spans), len(agents), 2), np.int64)
        self._setup["mixed"] = mixed
        self._seated.seat(agents)

    def take_results(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the games that have ended since the last call, and the learner's total share.

        Both are indexed as `agents` is, by the opponent on the learner's left. They include the
        games that ended before the learner's first ask.
        """
        games, shares = self._results.sum(axis=0).T
        self._results[:] = 0
        return games, shares / WHOLE_WIN

    def reset(
        self,
        seed: Any = None,
        decks: Any = None,
        dealer: Any = None,
        which: Any = None,
        games: Any = None,
    ) -> Step:
        """Start new games where `which` is set, or everywhere.

        Args:
            seed: one for all the slots, or one for each.
            decks: a deck for each slot. Where it holds None, that slot is shuffled.
            games: a `Game` for each slot to play on from, or None where it is to be dealt.
        """
        chosen = np.arange(self.count) if which is None else self._marked(which)
        dealers = as_dealers(self.rules, dealer, self.count)
        keys = starts.keys_of(seed, self.count, self._seeded)
        with_deck = starts.given_among("deck", decks, chosen, self.count)
        with_game = starts.given_among("game", games, chosen, self.count)
        stacked = starts.stacked_decks(self.rules, decks, dealers, with_deck)
        given = "game" if len(with_game) else "deck" if len(with_deck) else None
        before = (self._seated, self._latest, self._results.copy())
        if given:  # only playing it can show that a start is no good, so play a copy
            self._seated = self._seated.copy()
            self._latest = None
        try:
            kernel.clear_slots(self._seated.slots, chosen, dealers, keys)
            for index, deck in zip(with_deck.tolist(), stacked, strict=True):
                self._seated.games["deck"][index] = deck
                self._seated.slots["deals"]["stacked"][index] = True
            if len(with_game):
                self._place([games[index] for index in with_game.tolist()], with_game)
            step = self._advance(_NO_ACTIONS, given)
        except GoFishError:
            if given:
                self._seated, self._latest, self._results = before
            raise
        self._seeded = True
        return step

    def _marked(self, which: Any) -> Indices:
        marks = np.asarray(which)
        if marks.shape != (self.count,) or marks.dtype != np.bool_:
            raise GoFishError(f"reset_mask must be {self.count} booleans, one for each environment")
        if not marks.all():
            self.check_started()
        return np.flatnonzero(marks)

    def _place(self, games: list[Game], indices: Indices) -> None:
        """Put copies of the caller's games in some slots, and seat everyone at them."""
        seated = self._seated
        positions = GameCopies(self.rules, games)
        seated.make_room(positions.most_events)
        seated.games[indices] = positions.records
        positions.write_logs(seated.logs, indices)
        kernel.sit_at_given_games(
            seated.games, seated.slots, indices, self._setup, self._cumulative_probs
        )
        for index, game in zip(indices.tolist(), games, strict=True):
            seated.catch_up(index, game)

    def step(self, actions: Any) -> Step:
        """Play one action in each slot. One that is refused leaves them all unmoved."""
        checked = as_actions(actions, self.count)
        if self._latest is None:
            self.check_started()
        games = self._seated.games
        bad = kernel.accept_actions(games, self._setup, self._scratch, checked)
        if bad == kernel.ALL_OVER:
            which = "the game" if self.count == 1 else "every game"
            raise GoFishError(f"{which} is over: call reset() before the next step")
        if bad >= 0:
            given = int(np.asarray(actions)[bad])
            reason = why_illegal(self.rules, games[bad], int(checked[bad]), given)
            raise IllegalActionError(f"environment {bad}: {reason}") if self.count > 1 else reason
        step = self._advance(checked)
        if self.any_illegal and self._counts_forfeits:
            self._count_forfeits(int(np.count_nonzero(step.illegal)))
        return step

    def _count_forfeits(self, forfeits: int) -> None:
        self._forfeits += forfeits
        if self._forfeits >= MAX_FORFEITS:
            self._latest = None
            raise IllegalActionError(
                f"illegal actions have forfeited {self._forfeits} games. {_USE_THE_MASK}"
            )
        if self._forfeits == forfeits:  # a short evaluation ends before the limit
            message = f"an illegal action forfeited the game. {_USE_THE_MASK}"
            warnings.warn(message, IllegalActionWarning, stacklevel=4)

    def abandon(self, which: NDArray[np.bool_]) -> Step | None:
        """Stop these games unpaid. Under same-step reset, deal again, and return that step."""
        if self._autoreset == kernel.SAME_STEP:
            self._seated.slots["phase"][which] = UNDEALT
            return self._advance(_NO_ACTIONS)
        self._seated.slots["phase"][which] = OVER
        self._seated.games["public"]["over"][which] = True
        return None

    def _advance(self, actions: NDArray[np.int64], given_start: str | None = None) -> Step:
        """Play up to each learner's next ask. `given_start` is `deck` or `game`, if one was."""
        seated = self._seated
        step = self._latest
        if self.copies or step is None:
            self._unused_steps = self._unused_steps or self._new_steps()
            step = self._unused_steps.pop()
        self._latest = None  # if an agent raises, the games are left in mid-step and need a reset
        self._flags.fill(False)
        given = (self._setup, self._cumulative_probs, self._results, self._flags)
        seated.run(kernel.ADVANCE[seated.has_networks], given, actions, step)
        self.any_ended, self.any_illegal, stuck = self._flags.tolist()
        if stuck:
            raise self._never_asks(given_start)
        self._latest = step
        return step

    def _never_asks(self, given_start: str | None) -> GoFishError:
        slots = self._seated.slots
        index = int(np.argmax(slots["phase"] == FAILED))
        who = f"the learner, in seat {slots['seat'][index]},"
        if given_start is None:
            return never_acts(self.rules, who)
        where = f"environment {index}: " if self.count > 1 else ""
        return GoFishError(f"{where}with that {given_start}, {who} never gets to ask")

    def _first_step(self) -> Step:
        count = self.count
        endings = count if self._autoreset == kernel.SAME_STEP else 0
        hands = (endings if self.shows_hands else 0, self.rules.players, self.rules.width)
        return Step(
            observations=np.zeros((count, self.layout.size), np.float32),
            masks=np.zeros((count, self.rules.num_actions), np.int8),
            rewards=np.zeros(count),
            terminated=np.zeros(count, np.bool_),
            illegal=np.zeros(count, np.bool_),
            seats=np.zeros(count, np.int64),
            win_shares=np.zeros(count),
            skipped_games=np.zeros(count, np.int64),
            skipped_win_shares=np.zeros(count),
            last_observations=np.zeros((endings, self.layout.size), np.float32),
            last_seats=np.zeros(endings, np.int64),
            last_hands=np.zeros(hands, np.float32),
            last_returns=np.zeros(count),
            last_lengths=np.zeros(count, np.int64),
        )

    def _new_steps(self) -> list[Step]:
        """Make the arrays for one or more further steps.

        Allocation is most of a small step's cost, so small steps are made many at a time.
        """
        blank = self._blank
        steps = max(1, min(_BLOCK_STEPS, _BLOCK_BYTES // blank.observations.nbytes))
        if not self.copies:
            steps = 1
        blocks = [np.empty((steps, *array.shape), array.dtype) for array in blank[:_NEW_ARRAYS]]
        reused = map(itertools.repeat, blank[_NEW_ARRAYS:])
        return list(map(Step._make, zip(*blocks, *reused, strict=False)))
