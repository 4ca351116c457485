"""Beliefs that read play: each deck is as likely as it makes the other seats' asks.

The uniform chain proposes decks, and Metropolis's rule accepts them by that likelihood. Nobody is
assumed to follow the policy exactly. Each seat *strays* from it, to a uniformly random ask, at one
of a few rates, and its own asks show which. So those of an unlike player count for little.
"""

import math

import numpy as np

from gofish_agents.agent import Agent
from gofish_agents.bots import choosing
from gofish_agents.loading import AgentLike, load
from gofish_agents.play import seating
from gofish_agents.play.packing import is_compiled
from gofish_agents.play.seated_games import SeatedGames
from gofish_env import GoFishError, Rules, View
from gofish_env.core import cards, engine
from gofish_env.core.log import ASK, as_known
from gofish_env.core.state import Records, own, places_between
from gofish_env.decks import sampler
from gofish_env.decks.uniform import Uniform
from gofish_env.jit import Array, Arrays, Record, jit, random_streams
from gofish_env.rules import MAX_PLAYERS

STRAYING = (0.03, 0.3, 0.9)
"""These rates are equally likely before any ask."""

_BURN_IN = 40
_STEPS = 4
_DETOUR_EVERY = 8
_READER = np.dtype(
    [
        ("first", "i8"),  # the first event that is read; 0 for a policy with a state
        ("sweeps", "i8"),  # of the uniform chain, in a proposal
        ("accepted", sampler.GUESS),
        ("fit", "f8"),  # its log likelihood
        ("straying", "f8", (MAX_PLAYERS, len(STRAYING))),  # the odds of each seat's rates
    ],
    align=True,
)
_MEMO = np.dtype([("hand", "i8"), ("laid", "i8"), ("hidden", "i8"), ("probability", "f8")])
"""A memo holds the probability that a network makes one ask, given the asker's secrets."""
_MEMOS_AN_ASK = 61  # a prime, which spreads sets of cards evenly


def with_reader(
    start: sampler.Start, first: int = 0, sweeps: int = 1, memos: int = 0
) -> tuple[Records, ...]:
    """Return what the compiled functions here take as `sampling`.

    Args:
        first: the first event that is read.
        sweeps: the size of a proposal. The fewer asks are read, the larger it can be.
        memos: for how many hands each ask's probability is remembered.
    """
    readers = np.zeros(1, _READER)
    readers["first"] = first
    readers["sweeps"] = sweeps
    return *start, readers, np.zeros((len(start.log), memos), _MEMO)


def compiled_agent(policy: AgentLike, rules: Rules, doing: str) -> Agent:
    """Load an agent that can take any seat at a sampled deal. `doing` starts any error."""
    agent = load(policy, rules)
    if agent.sees_all:
        raise GoFishError(f"{doing} {agent.name}, which sees all cards")
    if not is_compiled(agent):
        raise GoFishError(
            f"{doing} {agent.name}, which is not compiled: use a scripted bot, or one of our "
            "networks on any observation but sorted"
        )
    return agent


def seated_at(rules: Rules, agent: Agent) -> SeatedGames:
    """Seat an agent at two games: 0 for a sampled deal, and 1 for a future of it.

    `seating` gives each seat its own view of them and no more, as in a real game.
    """
    games = SeatedGames(rules, 2, threads=1, history=0, whole_logs=False)
    games.seat([agent])
    return games


class Reading(Uniform):
    """This chain visits each deck as often as `policy` would make the others' asks in it."""

    def __init__(self, view: View, rng: np.random.Generator, policy: AgentLike) -> None:
        super().__init__(view, rng)
        agent = compiled_agent(policy, view.rules, "beliefs cannot read the asks of")
        self._games = seated_at(view.rules, agent)
        self._begun = False
        self._sampling = with_reader(self.start, memos=_MEMOS_AN_ASK)

    def fill(self, games: Records, logs: Records) -> None:
        self._games.run(_fill, self._sampling, self._begun, games, logs)
        self._begun = True


@jit
def _fill(
    start: int,
    stop: int,
    resumed: bool,
    seated: Arrays,
    sampling: Arrays,
    begun: bool,
    games: Array,
    logs: Array,
) -> int:
    sights, seen, chains, _, _, _ = sampling
    if not begun:
        begin(seated, sampling, _BURN_IN)
    for index in range(len(games)):
        advance(seated, sampling, _STEPS)
        sampler.replay(sights[0].public, seen, chains[0], games[index], logs[index])
    return 0


@jit
def begin(seated: Arrays, sampling: Arrays, steps: int) -> None:
    """Start from a guess of the uniform chain's."""
    _, _, chains, _, readers, _ = sampling
    readers[0].accepted, readers[0].fit = chains[0].guess, _log_likelihood(seated, sampling)
    advance(seated, sampling, steps)


@jit
def advance(seated: Arrays, sampling: Arrays, steps: int) -> None:
    """Take Metropolis steps. Every kind of proposal is as likely as its reverse."""
    _, _, chains, clues, readers, _ = sampling
    chain, reader = chains[0], readers[0]
    for _ in range(steps):
        if random_streams.below(chain.stream, _DETOUR_EVERY):
            sampler.advance(chain, clues, reader.sweeps)
        elif chain.trips:
            sampler.wander(chain, clues, chain.trips)
        else:
            sampler.detour(chain, clues, 2)
        fit = _log_likelihood(seated, sampling)
        if random_streams.uniform(chain.stream) < math.exp(min(fit - reader.fit, 0.0)):
            reader.accepted, reader.fit = chain.guess, fit
        else:
            chain.guess = reader.accepted


@jit
def _log_likelihood(seated: Arrays, sampling: Arrays) -> float:
    """Return the log likelihood of the other seats' asks given the guess, but for a constant."""
    games, logs, _, slots, players, networks = seated
    sights, seen, chains, _, readers, memos = sampling
    game, log, slot, player = games[0], logs[0], slots[0], players[0]
    sampler.deal(sights[0].public, chains[0], game, log)
    slot.has_state, slot.choice.stream.state = 0, 0
    # Every guess gives the same public facts. So a network that has no state and reads no log sees
    # them differ only by the asker's secrets, which recur from one guess to the next.
    stateless = player.kind == seating.NETWORK and player.plan.state_size == 0
    remembers = stateless and len(log) == 0 and memos.shape[1] > 0
    fits = readers[0].straying
    total = 0.0
    for seat in range(game.public.players):
        for rate in range(len(STRAYING)):
            fits[seat, rate] = 1
    for number in range(len(seen)):
        event = seen[number]
        if event.kind != ASK:
            continue
        if event.seat != sights[0].seat and number >= readers[0].first:
            wants = engine.legal_wants(game.public, game.hands[event.seat])
            legal = cards.size(wants) * (cards.size(game.public.holders) - 1)
            prob = 1.0
            if legal > 1 and remembers:
                prob = _remembered(game, log, player, slot, networks, event, memos[number])
            elif legal > 1 or player.plan.state_size:
                prob = _probability(game, log, player, slot, networks, event)
            given = 0.0  # the probability of this ask, after the seat's earlier ones
            for rate, straying in enumerate(STRAYING):
                fits[event.seat, rate] *= (1 - straying) * prob + straying / legal
                given += fits[event.seat, rate]
            for rate in range(len(STRAYING)):
                fits[event.seat, rate] /= given
            total += math.log(given)
        engine.ask(game, log, event.target, event.want)
    return total


@jit
def _remembered(
    game: Record,
    log: Array,
    player: Record,
    slot: Record,
    networks: Array,
    event: Record,
    memos: Array,
) -> float:
    """Return `_probability`, from the ask's memos if the asker's secrets are among them."""
    me = own(game, event.seat)
    hand = as_known(game.public, me.hand)
    laid = as_known(game.public, me.laid)
    hidden = as_known(game.public, me.hidden)
    memo = memos[(hand + 3 * laid) % len(memos)]
    if not (memo.hand == hand and memo.laid == laid and memo.hidden == hidden):
        memo.hand, memo.laid, memo.hidden = hand, laid, hidden
        memo.probability = _probability(game, log, player, slot, networks, event)
    return float(memo.probability)


@jit
def _probability(
    game: Record, log: Array, player: Record, slot: Record, networks: Array, event: Record
) -> float:
    """Return the probability that the player makes this ask. A policy is read by its softmax."""
    public = game.public
    if networks is not None and player.kind == seating.NETWORK:
        seating.run_network(game, log, player.plan, slot, networks)
        _, _, _, mask, _, _, scores = networks
        chosen, total = scores[engine.to_action(public, event.seat, event.target, event.want)], 0.0
        for action in range(len(mask)):
            total += math.exp(min(scores[action] - chosen, 50)) if mask[action] else 0.0
        return 1 / total
    choosing.weigh(public, own(game, event.seat), player.kind, player.parameters, slot.choice)
    liked = 0
    for places in range(1, public.players):
        liked += cards.size(slot.choice.candidates[places])
    place = places_between(public, event.seat, event.target)
    return float((slot.choice.candidates[place] >> event.want & 1) / liked)
