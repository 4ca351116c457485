"""Many games of one learner against agents: what the Gymnasium and SB3 environments all wrap."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.envs import learner_step as kernel
from gofish_agents.envs.learner_step import ANY_SEAT, LEARNER, OVER, SETUP
from gofish_agents.play.seated_games import SeatedGames
from gofish_agents.pool import Opponents, weighted_opponents
from gofish_env import Game, GoFishError, IllegalActionError, Layout
from gofish_env.checks import as_actions, as_batch_size, as_seat, why_illegal
from gofish_env.core.rewards import RewardLike, reward_weights
from gofish_env.episodes import (
    FAILED,
    FORFEIT,
    UNDEALT,
    as_dealers,
    as_on_illegal,
    first_refused,
    never_acts,
    stacked_games,
)
from gofish_env.game import game_at
from gofish_env.io import as_flag, prefix_errors
from gofish_env.jit import as_threads, random_streams
from gofish_env.layouts import offsets_of, reads_whole_log, spaces_of
from gofish_env.observations import numbering
from gofish_env.render import Renderer
from gofish_env.rules import RulesLike, as_rules

_NO_ACTIONS = np.zeros(0, np.int64)


MAX_FORFEITS = 40
"""How many forfeits stop a learner that did not choose `on_illegal`. Environment checkers ignore
the mask, and make about 15 between them."""
_USE_THE_MASK = (
    "Choose among the actions that info['action_mask'] or action_masks() allows. With "
    "Stable-Baselines3, that takes sb3-contrib's MaskablePPO, and its MaskableEvalCallback or "
    "evaluate_policy. An algorithm without masks, such as PPO, A2C or DQN, learns nothing from "
    'forfeits: give it on_illegal="random". To forfeit on purpose, pass on_illegal="forfeit".'
)


class IllegalActionWarning(UserWarning):
    """A learner ignored its action mask."""


class Step(NamedTuple):
    """One step's arrays, each with the game as its first axis."""

    observations: NDArray[np.float32]
    masks: NDArray[np.int8]
    last_observations: NDArray[np.float32]
    """Under same-step reset, where a game ended: its last observation. The next step reuses it."""
    last_seats: NDArray[np.int64]
    last_hands: NDArray[np.float32]
    """Likewise, if hidden hands are shown."""
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    illegal: NDArray[np.bool_]
    win_shares: NDArray[np.float64]
    opponents: NDArray[np.int64]
    """Where a game ended: the opponent on the learner's left, among `LearnerGames.agents`."""
    seats: NDArray[np.int64]


class LearnerGames:
    """The keywords are those of every learner environment.

    Args:
        rules: a `Rules`, a preset's name or a file.
        opponents: one agent; one for each other seat, clockwise; a `Pool`; or `{agent: weight}`.
        seat: the learner's seat. By default it is drawn for each game.
        observation: `hand`, `recent`, `summary`, or `history` of `history_length` events.
        reward: `win`, `books`, or weights such as `{"win": 0.5, "books": 0.15}`.
        on_illegal: `forfeit` ends the game as the worst loss; `raise` changes nothing; `random`
            plays a legal action instead. An action out of range always raises. By default an
            illegal action forfeits, until the 40th raises `IllegalActionError`.
        hidden_hands: add every hand to the info, for critics. It must never reach a policy.
        copy: return new arrays from each step. Otherwise each step overwrites the last one's.
        **options: any field of `Rules`.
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
        self.shows_hands, self.copies = as_flag("hidden_hands", hidden_hands), as_flag("copy", copy)
        self._seat = ANY_SEAT if seat is None else as_seat(rules, "seat", seat)
        self._on_illegal = FORFEIT if on_illegal is None else as_on_illegal(on_illegal)
        self._counts_forfeits, self._forfeits = on_illegal is None, 0
        self._offsets = offsets_of(self.layout)
        self._renumbers = self.layout.renumbers
        self._setup = np.zeros(1, SETUP)
        self._setup["weights"], self._setup["at"] = reward_weights(reward), offsets_of(self.layout)
        self._setup["on_illegal"] = self._on_illegal
        self._setup["autoreset"] = self._autoreset = autoreset
        history = self.layout.history_length
        whole_logs |= reads_whole_log(self.layout.name)
        self._seated = SeatedGames(rules, count, as_threads(threads), history, whole_logs)
        rows = count if autoreset == kernel.SAME_STEP else 0
        self._endings = (
            np.zeros((rows, self.layout.size), np.float32),
            np.zeros(rows, np.int64),
            np.zeros((rows * self.shows_hands, rules.players, rules.width), np.float32),
        )
        self._latest: Step | None = None
        self._seeded = False
        self.set_opponents(opponents)

    @property
    def agents(self) -> list[Agent | None]:
        return self._seated.agents

    def check_started(self) -> None:
        if self._latest is None:
            raise GoFishError("the environment has no game in play: call reset() first")

    def masks(self) -> NDArray[np.bool_]:
        """The masks of the latest step, whatever the caller has since done to its copy."""
        self.check_started()
        masks = np.empty((self.count, self.rules.num_actions), np.int8)
        kernel.write_masks(self._seated.games, self._seated.slots, self._offsets, masks)
        return masks.view(np.bool_)

    def hidden_hands(self) -> NDArray[np.float32]:
        """Omniscient: every hand, as [games, seats from the learner's, wants]."""
        hands = np.empty((self.count, self.rules.players, self.rules.width), np.float32)
        kernel.write_hands(self._seated.games, self._seated.slots, hands)
        return hands

    def game(self, index: int) -> Game:
        """A copy of one game, if whole logs are kept."""
        self.check_started()
        return game_at(self.rules, self._seated.games, self._seated.logs, index)

    def render(self, renderer: Renderer) -> tuple[Any, ...] | None:
        """A frame for each game, from its learner's seat. A window shows the first game only."""
        if renderer.mode is None:
            return None
        seats = self._seated.slots["seat"][: 1 if renderer.mode == "human" else None].tolist()
        frames = tuple(renderer.render(self.game(index), seat) for index, seat in enumerate(seats))
        return None if renderer.mode == "human" else frames

    def set_opponents(self, opponents: Opponents) -> None:
        """Seat these opponents from each slot's next game on."""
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
        self._setup["mixed"] = mixed
        self._seated.seat(agents)

    def reset(
        self, seed: Any = None, decks: Any = None, dealer: Any = None, which: Any = None
    ) -> Step:
        """Deal again where `which` is set, or everywhere. `seed` is one, or one per slot.

        Where `decks` holds None, that slot is shuffled.
        """
        chosen = np.arange(self.count) if which is None else self._marked(which)
        dealers = as_dealers(self.rules, dealer, self.count)
        keys = self._keys(
            random_streams.fresh_seed() if seed is None and not self._seeded else seed
        )
        stacked, given = (None, None) if decks is None else self._stacked(decks, dealers)
        before = (self._seated, self._latest)
        if stacked is not None:  # only playing it can show that a deck is no good, so play a copy
            self._seated = self._seated.copy()
            self._seated.games["deck"][chosen] = stacked[chosen]
        slots, deals = self._seated.slots, self._seated.slots["deals"]
        slots["phase"][chosen], deals["dealer"][chosen] = UNDEALT, np.array(dealers)[chosen]
        deals["stacked"][chosen] = given is not None and given[chosen]
        deals["tries"][chosen], slots["fixed_seat"] = 0, self._seat
        if keys is not None:
            seeded = chosen[keys[chosen, 0] >= 0]
            deals["game"][seeded] = 0
            deals["key"][seeded], slots["agent_key"][seeded], deals["slot"][seeded] = keys[seeded].T
            self._seated.forget_games(seeded)
        try:
            step = self._advance(_NO_ACTIONS, stacked is not None)
        except GoFishError:
            if stacked is not None:
                self._seated, self._latest = before
            raise
        self._seeded = True
        return step

    def step(self, actions: Any) -> Step:
        """One action for each slot. One that is refused leaves them all unmoved."""
        seated, checked = self._seated, as_actions(actions, self.count)
        self.check_started()
        if self._autoreset == kernel.DISABLED and (seated.slots["phase"] == OVER).all():
            which = "the game" if self.count == 1 else "every game"
            raise GoFishError(f"{which} is over: call reset() before the next step")
        given = checked
        if self._renumbers:
            checked = numbering.to_engine(seated.games, self._offsets, given)
        bad = first_refused(seated.games, checked, self._on_illegal)
        if bad >= 0:
            reason = why_illegal(self.rules, seated.games[bad], int(checked[bad]), int(given[bad]))
            raise IllegalActionError(f"environment {bad}: {reason}") if self.count > 1 else reason
        step = self._advance(checked, False)
        if self._counts_forfeits and (forfeits := np.count_nonzero(step.illegal)):
            self._count_forfeits(int(forfeits))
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
            return self._advance(_NO_ACTIONS, False)
        self._seated.slots["phase"][which], self._seated.games["public"]["over"][which] = (
            OVER,
            True,
        )
        return None

    def _advance(self, actions: NDArray[np.int64], stacked: bool) -> Step:
        count, reused = self.count, None if self.copies or stacked else self._latest
        step = reused or Step(
            np.empty((count, self.layout.size), np.float32),
            np.empty((count, self.rules.num_actions), np.int8),
            *self._endings,
            *(np.empty(count, kind) for kind in (float, bool, bool, float, np.int64, np.int64)),
        )
        self._latest = None  # if an agent raises, the games are left in mid-step and need a reset
        self._seated.run(
            kernel.advance, (self._setup, self._cumulative_probs, actions), tuple(step)
        )
        if self._setup["failures"][0]:
            self._setup["failures"] = False
            failed = self._seated.slots[self._seated.slots["phase"] == FAILED][0]
            who = f"the learner, in seat {failed['seat']},"
            if stacked:
                raise GoFishError(f"with that deck, {who} never gets to ask: choose another")
            raise never_acts(self.rules, who)
        self._latest = step
        return step

    def _stacked(self, decks: Any, dealers: list[int]) -> tuple[Any, NDArray[np.bool_]]:
        """The caller's decks as the engine holds them, or None, and which slots have one."""
        given = np.ones(self.count, bool)
        if isinstance(decks, list | tuple) and len(decks) == self.count:
            given[:] = [deck is not None for deck in decks]
        if not given.any():
            return None, given
        if given.all():
            return stacked_games(self.rules, decks, dealers, "decks")["deck"], given
        stacked = self._seated.games["deck"].copy()
        for index in np.flatnonzero(given).tolist():
            with prefix_errors(f"environment {index}"):
                one = stacked_games(self.rules, [decks[index]], [dealers[index]], "decks")
            stacked[index] = one["deck"][0]
        return stacked, given

    def _marked(self, which: Any) -> NDArray[np.intp]:
        marks = np.asarray(which)
        if marks.shape != (self.count,) or marks.dtype != np.bool_:
            raise GoFishError(f"reset_mask must be {self.count} booleans, one for each environment")
        if not marks.all():
            self.check_started()
        return np.flatnonzero(marks)

    def _keys(self, seed: Any) -> NDArray[np.int64] | None:
        """For each slot, its two keys and its number; or -1s, where its streams run on."""
        if seed is None:
            return None
        keys = np.full((self.count, 3), -1)
        purposes = (random_streams.Purpose.DEALS, random_streams.Purpose.AGENTS)
        if not isinstance(seed, list | tuple | np.ndarray):
            keys[:, :2] = [random_streams.key(seed, purpose) for purpose in purposes]
            keys[:, 2] = np.arange(self.count)
        elif len(seed) != self.count:
            raise GoFishError(f"give one seed, or one for each of the {self.count} environments")
        else:
            for row, one in zip(keys, seed, strict=True):
                if one is not None or not self._seeded:
                    one = random_streams.fresh_seed() if one is None else one
                    row[:] = [*(random_streams.key(one, purpose) for purpose in purposes), 0]
        return keys
