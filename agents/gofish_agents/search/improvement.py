"""`search-v1`: one step of policy improvement (Sokota et al., arXiv 2304.13138).

It plays the ask with the largest `log π + η·Q`. π is `champion-v1`, and Q comes from playing π on
in every seat, on deals drawn from beliefs that read the others' latest asks as π's.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.beliefs import reading
from gofish_agents.decks import sampler
from gofish_agents.neural import champions, shared
from gofish_agents.neural.networks import CRITIC
from gofish_agents.play import seating
from gofish_env import Rules, View
from gofish_env.core import engine, rewards
from gofish_env.core.log import ASK
from gofish_env.io.values import as_count
from gofish_env.jit import random_streams
from gofish_env.jit.decorators import Array, Arrays, jit

ROLLOUTS, MAX_ROLLOUTS = 720, 10**6

_DEPTH = 1
"""After this many more of the seat's own asks, the policy's critic values the rest of the game."""
_ROUNDS, _LONGEST_ODDS = (8, 4, 2), 12.0
"""How many asks each round may try. None has a log chance this far below the likeliest's."""
_TRUST, _NOISE_FLOOR = 0.5, 2e-3
"""η is the first over a gain's variance plus the second, which stands for the critic's errors."""
_DOUBT = 2.0
"""An ask that would not lead with this many standard errors added is dropped."""
_ASKS_READ = 2
"""With more, the chain needs more steps than a move can afford, and its deals are too alike."""
_BURN_IN_SWEEPS, _BURN_IN_STEPS, _STEPS, _SWEEPS = 12, 8, 2, 3
_WORK_A_ROLLOUT = 300
"""A rollout's allowance, in scored asks. Where moves are dear, it ends a round early."""
_FEWEST_DEALS, _DEALS_AT_ONCE = 3, 256
_RESULT, _LEAD, _UNFINISHED, _MEANS = range(4)
"""A rollout's numbers. From the last on they are the critic's inputs, if it was left unfinished."""
_DEALS, _WORK_LEFT, _MOST_DEBT = range(3)


class Improver(Agent):
    thread_safe = True

    def __init__(self, rollouts: int) -> None:
        self.rollouts = rollouts
        self.name = "search-v1" if rollouts == ROLLOUTS else f"search-v1:rollouts={rollouts}"

    def for_rules(self, rules: Rules) -> Agent:
        champions.policy_v1(rules)
        return self

    def act(self, view: View, rng: np.random.Generator) -> int:
        check_turn(view)
        chances = champions.policy_v1(view.rules, sample=True).probabilities(view)
        # Asks that the policy cannot tell apart are tried as one.
        order = rng.permutation(np.flatnonzero(chances > chances.max() * np.exp(-_LONGEST_ODDS)))
        actions = order[np.unique(-chances[order], return_index=True)[1]][: _ROUNDS[0]]
        each = self.rollouts // len(_ROUNDS)
        if len(actions) == 1 or each // _ROUNDS[0] < _FEWEST_DEALS:
            return int(actions[0])
        futures, values = _Futures(view, rng), np.empty((0, len(actions)), np.float32)
        for tried, kept in itertools.pairwise((*_ROUNDS, 1)):
            values = np.vstack([values, futures.values(actions, each // tried, each)])
            if len(values) < _FEWEST_DEALS:
                break
            scores = np.log(chances[actions]) + _weighed(values - values[:, :1])[0]
            best = np.argsort(-scores, kind="stable")[:kept]
            hopes = scores + _DOUBT * _weighed(values - values[:, best[:1]])[1]
            best = np.sort(best[hopes[best] >= scores.max()])
            actions, values = actions[best], values[:, best]
            if len(actions) == 1:
                break
        return int(actions[0])


def improver(rollouts: object = ROLLOUTS) -> Improver:
    """`rollouts` is the most for one move."""
    return Improver(as_count("rollouts", rollouts, 0, MAX_ROLLOUTS))


def _weighed(gains: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """η times each column's mean, and η times that mean's standard error."""
    variance = gains.var(axis=0, ddof=1) / len(gains)
    trust = _TRUST / (variance + _NOISE_FLOOR)
    return trust * gains.mean(axis=0), trust * np.sqrt(variance)


class _Futures:
    """Of one view. Its deals come from one chain, which each call carries on."""

    def __init__(self, view: View, rng: np.random.Generator) -> None:
        self._policy, self._begun = champions.policy_v1(view.rules), False
        self._progress = np.zeros(3, np.int64)
        self._tables = reading.seated_at(view.rules, self._policy)
        theirs = np.flatnonzero((view._log["kind"] == ASK) & (view._log["seat"] != view.seat))
        first_read = min(theirs[-_ASKS_READ:], default=0)
        self._sampling = reading.with_reader(sampler.new_chain(view, rng), first_read, _SWEEPS)

    def values(self, actions: NDArray[np.intp], deals: int, rollouts: int) -> NDArray[np.float32]:
        """Of every action on the same deals, as [deals, actions], in the policy's own reward.

        There are fewer deals if the work allowed for that many `rollouts` runs out. The first
        call borrows from the later rounds to play a few, but no deal outlasts what they can lend.
        """
        reward, weights = self._policy.provenance["config"]["reward"], self._policy.weights
        width, parts = _MEANS + self._policy.network.hidden[0], []
        progress = self._progress
        progress[_WORK_LEFT] = min(progress[_WORK_LEFT], 0) + rollouts * _WORK_A_ROLLOUT
        progress[_MOST_DEBT] = (len(_ROUNDS) - 1) * rollouts * _WORK_A_ROLLOUT
        for first in range(0, deals, _DEALS_AT_ONCE):
            found = np.zeros((min(deals - first, _DEALS_AT_ONCE), len(actions), width), np.float32)
            self._tables.run(_play, self._sampling, self._begun, actions, found, progress, _DEPTH)
            self._begun, found = True, found[: progress[_DEALS]]
            inner = found[..., _MEANS:] @ weights[f"{CRITIC}0.weight"].T
            inner = (inner + weights[f"{CRITIC}0.bias"]).clip(min=0)
            rest = inner @ weights[f"{CRITIC}1.weight"][0] + weights[f"{CRITIC}1.bias"]
            paid = reward["win"] * found[..., _RESULT] + reward["books"] * found[..., _LEAD]
            parts.append(paid + rest * found[..., _UNFINISHED])
        return np.concatenate(parts)


@jit
def _play(
    start: int,
    stop: int,
    resumed: bool,
    seated: Arrays,
    sampling: Arrays,
    begun: bool,
    actions: Array,
    found: Array,
    progress: Array,
    depth: int,
) -> int:
    """The policy reads `summary` and has no state, so a future needs only the game's record."""
    games, logs, _, tables, players, networks = seated
    sights, seen, chains, clues, _ = sampling
    chain, table, player, seat = chains[0], tables[1], players[0], sights[0].seat
    _, _, _, mask, work, _, _ = networks
    if not begun:
        sampler.begin(sights[0].public, seen, chain, clues)
        sampler.advance(chain, clues, _BURN_IN_SWEEPS)
        reading.begin(seated, sampling, _BURN_IN_STEPS)
    overhead = 2 + len(mask) // 6  # of a move, beside its legal asks
    progress[_DEALS] = 0
    for deal in range(len(found)):
        if progress[_WORK_LEFT] <= 0 and (begun or deal >= _FEWEST_DEALS):
            break
        progress[_WORK_LEFT] -= _STEPS * (len(seen) + _ASKS_READ * (mask.sum() + overhead))
        reading.advance(seated, sampling, _STEPS)
        sampler.replay(sights[0].public, seen, chain, games[0], logs[0])
        luck = random_streams.start(chain.stream.state, 0, 0)
        for index in range(len(actions)):
            if progress[_WORK_LEFT] < -progress[_MOST_DEBT]:
                return 0
            games[1], table.mind.stream.state = games[0], luck
            game, log, out = games[1], logs[1], found[deal, index]
            public, left = game.public, depth
            engine.step(game, log, actions[index])
            while not public.over and (left or public.turn != seat):
                left -= public.turn == seat
                target, want = seating.decide(game, log, player, table, networks)
                engine.ask(game, log, target, want)
                progress[_WORK_LEFT] -= mask.sum() + overhead
            out[_LEAD] = rewards.lead(public, seat) / (public.players - 1)
            if public.over:
                out[_RESULT] = engine.final_return(public, seat)
            else:
                seating.run_network(game, log, player.plan, table, networks)
                shared.mean_over_asks(player.plan, work, mask.sum(), out, _MEANS)
                out[_UNFINISHED] = 1
                progress[_WORK_LEFT] -= mask.sum() + overhead
        progress[_DEALS] = deal + 1
    return 0
