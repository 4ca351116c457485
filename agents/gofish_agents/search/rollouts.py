"""Playing on from sampled deals, to value the asks open to a seat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent
from gofish_agents.beliefs import reading
from gofish_agents.neural import shared
from gofish_agents.neural.critic import values as critic_values
from gofish_agents.neural.policy import Policy
from gofish_agents.play import seating
from gofish_env import GoFishError, View
from gofish_env.core import engine, rewards
from gofish_env.core.log import ASK
from gofish_env.decks import sampler
from gofish_env.jit import Array, Arrays, Record, jit, jit_inline, random_streams

FEWEST_DEALS = 3
"""So many are played even if the first allowance of work does not cover them."""
SHARE, RESULT, LEAD, UNFINISHED = range(4)
"""These make a rollout's outcome. The lead is the seat's books less the mean of the others'."""

_BOOK_VALUE = 0.3
"""A book of lead is worth this much of a win. Books are far less noisy, and point the same way."""
_DEPTH = 1
"""After this many more of the seat's own asks, a critic values the rest of the game."""
_BURN_IN_SWEEPS = 12
_UNIFORM_SWEEPS = 2
_BURN_IN_STEPS = 8
_STEPS = 2
_READING_SWEEPS = 3
_WORK_A_ROLLOUT = 300
"""Work is counted in scored asks, and not in time, so that a seed gives the same games anywhere."""
_UNLIMITED = 2**60
_DEALS_AT_ONCE = 64
"""So few deals are played in one call for Ctrl-C to be prompt."""
_PROGRESS = np.dtype([(name, "i8") for name in ("begun", "deals", "work_left", "most_debt")])


class Critic(NamedTuple):
    """This holds a policy that samples, and the weights of the reward that its critic predicts."""

    policy: Policy
    win: float
    books: float

    def values(self, outcomes: NDArray[np.floating], means: NDArray[np.float32]) -> Array:
        """Return what each rollout was paid, plus what it may still expect if it is unfinished."""
        outcomes = outcomes.astype(np.float32)
        rest = critic_values(self.policy.network, self.policy.weights, means)
        paid = self.win * outcomes[..., RESULT] + self.books * outcomes[..., LEAD]
        return paid + rest * outcomes[..., UNFINISHED]


def critic_of(policy: Agent) -> Critic | None:
    """Return the critic of a shared network that learnt our rewards undiscounted, or None."""
    if not isinstance(policy, Policy):
        return None
    config = policy.provenance.get("config")
    config = config if isinstance(config, dict) else {}
    # NFSP trains no critic, and a user's own algorithm, named as `file.py:Class`, may not.
    algorithm = str(config.get("algorithm"))
    learnt = config.get("gamma") == 1 and algorithm != "nfsp" and ":" not in algorithm
    if not (learnt and policy.network.kind == "shared-v0" and policy.has_critic):
        return None
    try:
        return Critic(policy.sampling(True), *rewards.reward_weights(config.get("reward", "")))
    except GoFishError:
        return None


class Rollouts:
    """This plays futures of one view, with a compiled agent in every seat.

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
        self._games = reading.seated_at(view.rules, agent)
        self._critic = critic
        _, log = view.arrays
        theirs = np.flatnonzero((log["kind"] == ASK) & (log["seat"] != view.seat))
        first_read = min(theirs[-asks_read:], default=0)
        self._sampling = reading.with_reader(
            sampler.new_chain(view, rng), first_read, _READING_SWEEPS
        )
        self._asks_read = asks_read or None
        self._progress = np.zeros(1, _PROGRESS)
        self._progress["work_left"] = _UNLIMITED

    def allow(self, rollouts: int, borrowing: int) -> None:
        """Allow the work of so many `rollouts` from now on, less any that was overspent before.

        A deal that has begun may overspend by up to `borrowing` rollouts, and is then dropped.
        """
        left = min(self._progress["work_left"][0], 0) + rollouts * _WORK_A_ROLLOUT
        self._progress[["work_left", "most_debt"]] = left, borrowing * _WORK_A_ROLLOUT

    def play(self, actions: NDArray[np.int64], deals: int) -> tuple[Array, Array]:
        """Try every action on the same new deals, of which there are fewer if the work runs out.

        Returns the outcomes, as [deals, actions, 4], and the critic's inputs if there is one.
        """
        outcomes = np.zeros((deals, len(actions), 4))
        means = None
        depth = _UNLIMITED
        if self._critic:
            width = self._critic.policy.network.hidden[0]
            means = np.zeros((deals, len(actions), width), np.float32)
            depth = _DEPTH
        given = (self._sampling, self._asks_read, depth, actions, outcomes, means, self._progress)
        self._games.run(_play, *given)
        played = self._progress["deals"][0]
        return outcomes[:played], means if means is None else means[:played]

    def values(self, actions: NDArray[np.int64], deals: int) -> NDArray[np.floating]:
        """Play, and return values as [deals, actions]: in the critic's reward, or else in wins."""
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
    """Fill `outcomes`. An argument of None spares compiling the code that would use it."""
    games, logs, _, slots, players, networks = seated
    sights, seen, chains, clues, _, _ = sampling
    chain = chains[0]
    slot = slots[1]
    player = players[0]
    seat = sights[0].seat
    progress = progresses[0]
    begun = progress.begun
    progress.begun = 1
    progress.deals = 0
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
            games[1] = games[0]
            slot.choice.stream.state = luck
            for place in range(logs.shape[1]):  # a ring of the latest events, which never grows
                logs[1, place] = logs[0, place]
            game, log = games[1], logs[1]
            public = game.public
            out = outcomes[deal, index]
            left = depth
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
    """Return the work of the latest move that a network scored: its asks, and an overhead."""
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
