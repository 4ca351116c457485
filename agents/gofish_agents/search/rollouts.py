"""Playing on from sampled deals, to value the asks open to a seat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.beliefs import reading
from gofish_agents.decks import sampler
from gofish_agents.neural import shared
from gofish_agents.neural.networks import CRITIC
from gofish_agents.neural.policy import Policy
from gofish_agents.play import seating
from gofish_env import GoFishError, View
from gofish_env.core import engine, rewards
from gofish_env.core.log import ASK
from gofish_env.jit import Array, Arrays, Record, jit, jit_inline, random_streams

FEWEST_DEALS = 3
"""So many are played even if the first allowance of work does not cover them."""
SHARE, RESULT, LEAD, UNFINISHED = range(4)
"""A rollout's outcome. The lead is the seat's books less the mean of the others'."""

_BOOK_VALUE = 0.3
"""A book of lead, in wins. Books are far less noisy than wins, and point the same way."""
_DEPTH = 1
"""After this many more of the seat's own asks, a critic values the rest of the game."""
_BURN_IN_SWEEPS, _UNIFORM_SWEEPS = 12, 2
_BURN_IN_STEPS, _STEPS, _READING_SWEEPS = 8, 2, 3
_WORK_A_ROLLOUT = 300
"""In scored asks. Work is counted, and not time, so that a seed gives the same games anywhere."""
_UNLIMITED = 2**60
_DEALS_AT_ONCE = 64
"""Few enough for Ctrl-C to be prompt."""
_PROGRESS = np.dtype([(name, "i8") for name in ("begun", "deals", "work_left", "most_debt")])


class Critic(NamedTuple):
    """A policy that samples, and the reward that its critic predicts."""

    policy: Policy
    win: float
    books: float

    def values(self, outcomes: NDArray[np.floating], means: NDArray[np.float32]) -> Array:
        """What each rollout was paid, and what it may still expect if it is unfinished."""
        weights, outcomes = self.policy.weights, outcomes.astype(np.float32)
        inner = (means @ weights[f"{CRITIC}0.weight"].T + weights[f"{CRITIC}0.bias"]).clip(min=0)
        rest = inner @ weights[f"{CRITIC}1.weight"][0] + weights[f"{CRITIC}1.bias"]
        paid = self.win * outcomes[..., RESULT] + self.books * outcomes[..., LEAD]
        return paid + rest * outcomes[..., UNFINISHED]


def critic_of(policy: Agent) -> Critic | None:
    """None unless it is a shared network whose critic learnt our rewards, undiscounted."""
    if not isinstance(policy, Policy):
        return None
    config = policy.provenance.get("config")
    config = config if isinstance(config, dict) else {}
    learnt = config.get("gamma") == 1 and config.get("algorithm") != "nfsp"
    if not (learnt and policy.network.kind == "shared-v0" and f"{CRITIC}1.bias" in policy.weights):
        return None
    try:
        return Critic(policy.sampling(True), *rewards.reward_weights(config.get("reward", "")))
    except GoFishError:
        return None


class Rollouts:
    """Futures of one view, with a compiled agent in every seat. One chain gives all the deals.

    Args:
        asks_read: how many of the others' latest asks to read as the agent's.
        critic: ends each rollout early. With none, it is played to the end.
    """

    def __init__(
        self,
        view: View,
        agent: Agent,
        rng: np.random.Generator,
        asks_read: int = 0,
        critic: Critic | None = None,
    ) -> None:
        self._games, self._critic = reading.seated_at(view.rules, agent), critic
        _, log = view.arrays
        theirs = np.flatnonzero((log["kind"] == ASK) & (log["seat"] != view.seat))
        first_read = min(theirs[-asks_read:], default=0)
        self._sampling = reading.with_reader(
            sampler.new_chain(view, rng), first_read, _READING_SWEEPS
        )
        self._asks_read, self._progress = asks_read or None, np.zeros(1, _PROGRESS)
        self._progress["work_left"] = _UNLIMITED

    def allow(self, rollouts: int, borrowing: int) -> None:
        """Limit the work from now on, less any debt. No deal outlasts what may be borrowed."""
        left = min(self._progress["work_left"][0], 0) + rollouts * _WORK_A_ROLLOUT
        self._progress[["work_left", "most_debt"]] = left, borrowing * _WORK_A_ROLLOUT

    def play(self, actions: NDArray[np.int64], deals: int) -> tuple[Array, Array]:
        """Try every action on the same new deals, of which there are fewer if the work runs out.

        Returns the outcomes, as [deals, actions, 4], and the critic's inputs if there is one.
        """
        outcomes, means, depth = np.zeros((deals, len(actions), 4)), None, _UNLIMITED
        if self._critic:
            width = self._critic.policy.network.hidden[0]
            means, depth = np.zeros((deals, len(actions), width), np.float32), _DEPTH
        given = (self._sampling, self._asks_read, depth, actions, outcomes, means, self._progress)
        self._games.run(_play, *given)
        played = self._progress["deals"][0]
        return outcomes[:played], means if means is None else means[:played]

    def values(self, actions: NDArray[np.int64], deals: int) -> NDArray[np.floating]:
        """As `play`, valued as [deals, actions]: in the critic's reward, or else in wins."""
        parts = []
        for first in range(0, deals, _DEALS_AT_ONCE):
            outcomes, means = self.play(actions, min(deals - first, _DEALS_AT_ONCE))
            wins = outcomes[..., SHARE] + _BOOK_VALUE * outcomes[..., LEAD]
            parts.append(self._critic.values(outcomes, means) if self._critic else wins)
        return np.concatenate(parts)


@jit
def _play(
    start: int,
    stop: int,
    resumed: bool,
    seated: Arrays,
    sampling: Arrays,
    asks_read: int | None,
    depth: int,
    actions: Array,
    outcomes: Array,
    means: Array,
    progresses: Array,
) -> int:
    """An argument of None spares compiling the code that would use it."""
    games, logs, _, slots, players, networks = seated
    sights, seen, chains, clues, _ = sampling
    chain, slot, player, seat = chains[0], slots[1], players[0], sights[0].seat
    progress = progresses[0]
    begun, progress.begun, progress.deals = progress.begun, 1, 0
    if not begun:
        sampler.begin(sights[0].public, seen, chain, clues)
        sampler.advance(chain, clues, _BURN_IN_SWEEPS)
    if asks_read is None:
        sampler.detour(chain, clues, _UNIFORM_SWEEPS)
    elif not begun:
        reading.begin(seated, sampling, _BURN_IN_STEPS)
    for deal in range(len(outcomes)):
        if progress.work_left <= 0 and (begun or deal >= FEWEST_DEALS):
            break
        if asks_read is None:
            sampler.advance(chain, clues, _UNIFORM_SWEEPS)
        else:
            progress.work_left -= _STEPS * (len(seen) + asks_read * _work(networks))
            reading.advance(seated, sampling, _STEPS)
        sampler.replay(sights[0].public, seen, chain, games[0], logs[0])
        luck = random_streams.start(chain.stream.state, 0, 0)
        for index in range(len(actions)):
            if progress.work_left < -progress.most_debt:
                return 0
            games[1], slot.choice.stream.state = games[0], luck
            for place in range(logs.shape[1]):  # a ring of the latest events, which never grows
                logs[1, place] = logs[0, place]
            game, log, out = games[1], logs[1], outcomes[deal, index]
            public, left = game.public, depth
            engine.step(game, log, actions[index])
            while not public.over and (left or public.turn != seat):
                left -= public.turn == seat
                target, want = seating.decide(game, log, player, slot, networks)
                engine.ask(game, log, target, want)
                progress.work_left -= _work(networks)
            # Not `rewards.lead` divided, whose rounding would change how search-v0 breaks ties.
            others = rewards.others_books(public, seat) / (public.players - 1)
            out[LEAD] = public.books[seat] - others
            if public.over:
                out[SHARE] = engine.win_share(public, seat)
                out[RESULT] = engine.final_return(public, seat)
            elif means is not None:
                _write_critics_input(game, log, player, slot, networks, means[deal, index])
                out[UNFINISHED] = 1
                progress.work_left -= _work(networks)
        progress.deals = deal + 1
    return 0


@jit_inline
def _work(networks: Array) -> int:
    """Of the latest move that a network scored: its legal asks, and an overhead."""
    if networks is None:
        return 0
    _, _, _, mask, _, _, _ = networks
    return int(mask.sum() + 2 + len(mask) // 6)


@jit_inline
def _write_critics_input(
    game: Record, log: Array, player: Record, slot: Record, networks: Array, out: Array
) -> None:
    _, _, _, mask, work, _, _ = networks
    seating.run_network(game, log, player.plan, slot, networks)
    shared.mean_over_asks(player.plan, work, mask.sum(), out, 0)
