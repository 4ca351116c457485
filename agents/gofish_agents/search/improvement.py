"""`search-v1`: one step of policy improvement (Sokota et al., arXiv 2304.13138).

It plays the ask with the largest `log π + η·Q`. π is `champion-v1`, and Q comes from playing π on
in every seat, on deals drawn from beliefs that read the others' latest asks as π's.
"""

import numpy as np
from numpy.typing import NDArray

from gofish_agents._decks import sampler
from gofish_agents._play import seating
from gofish_agents.agent import Agent, check_turn
from gofish_agents.beliefs import reading
from gofish_agents.neural import champions, shared
from gofish_agents.neural.networks import CRITIC
from gofish_agents.neural.policy import Policy
from gofish_env import Rules, View
from gofish_env._input.values import as_count
from gofish_env._jit import random_streams
from gofish_env._jit.decorators import Array, Arrays, jit
from gofish_env.core import engine, rewards
from gofish_env.core.log import ASK

ROLLOUTS, MAX_ROLLOUTS = 120, 10**6

_DEPTH = 3
"""After this many more of the seat's own asks, the policy's critic values the rest of the game."""
_CANDIDATES, _LONGEST_ODDS = 4, 5.0
"""It tries the policy's likeliest asks, but none whose log chance is this far below the top."""
_TRUST, _NOISE_FLOOR = 0.3, 3e-3
"""η is the first over a gain's variance plus the second, so a surer gain counts for more."""
_ASKS_READ = 4
"""With more, the chain needs more steps than a move can afford, and its few deals are too alike."""
_BURN_IN_SWEEPS, _BURN_IN_STEPS, _STEPS, _SWEEPS = 12, 16, 3, 2
_ROWS_A_ROLLOUT, _ROWS_A_MOVE = 800, 4
"""A rollout's allowance of work, and what a move costs beside its asks, in scored asks."""
_FEWEST_DEALS, _DEALS_AT_ONCE = 4, 256
_RESULT, _LEAD, _UNFINISHED, _MEANS = range(4)
"""A rollout's numbers. From the last on they are the critic's inputs, if it was left unfinished."""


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
        order = np.lexsort((rng.random(len(chances)), -chances))
        order = order[chances[order] > chances.max() * np.exp(-_LONGEST_ODDS)]
        actions = order[:_CANDIDATES]
        deals = self._deals(view, len(actions))
        if len(actions) == 1 or deals < _FEWEST_DEALS:
            return int(actions[0])
        values = _values(view, champions.policy_v1(view.rules), actions, deals, rng)
        gains = values - values[:, :1]
        trust = _TRUST / (gains.var(axis=0, ddof=1) / len(gains) + _NOISE_FLOOR)
        return int(actions[np.argmax(np.log(chances[actions]) + trust * gains.mean(axis=0))])

    def _deals(self, view: View, actions: int) -> int:
        """Fewer where a move has many asks to score, so that none takes long."""
        moves = _STEPS * _ASKS_READ + actions * (_DEPTH + 1) * view.rules.players
        work = moves * (len(view.legal_actions()) + _ROWS_A_MOVE) + len(view._log) // 2
        return min(self.rollouts // actions, self.rollouts * _ROWS_A_ROLLOUT // work)


def improver(rollouts: object = ROLLOUTS) -> Improver:
    """`rollouts` is the most for one move."""
    return Improver(as_count("rollouts", rollouts, 0, MAX_ROLLOUTS))


def _values(
    view: View, policy: Policy, actions: NDArray[np.intp], deals: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Of every action on the same deals, as [deals, actions], in the policy's own reward."""
    tables = reading.seated_at(view.rules, policy)
    theirs = np.flatnonzero((view._log["kind"] == ASK) & (view._log["seat"] != view.seat))
    first_read = min(theirs[-_ASKS_READ:], default=0)
    sampling = reading.with_reader(sampler.new_chain(view, rng), first_read, _SWEEPS)
    reward, weights = policy.provenance["config"]["reward"], policy.weights
    values = np.empty((deals, len(actions)), np.float32)
    for first in range(0, deals, _DEALS_AT_ONCE):
        part = values[first : first + _DEALS_AT_ONCE]
        found = np.zeros((*part.shape, _MEANS + policy.network.hidden[0]), np.float32)
        tables.run(_play, sampling, first > 0, actions, found, _DEPTH)
        inner = found[..., _MEANS:] @ weights[f"{CRITIC}0.weight"].T + weights[f"{CRITIC}0.bias"]
        rest = inner.clip(min=0) @ weights[f"{CRITIC}1.weight"][0] + weights[f"{CRITIC}1.bias"]
        part[:] = reward["win"] * found[..., _RESULT] + reward["books"] * found[..., _LEAD]
        part += rest * found[..., _UNFINISHED]
    return values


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
    for deal in range(len(found)):
        reading.advance(seated, sampling, _STEPS)
        sampler.replay(sights[0].public, seen, chain, games[0], logs[0])
        luck = random_streams.start(chain.stream.state, 0, 0)
        for index in range(len(actions)):
            games[1], table.mind.stream.state = games[0], luck
            game, log, out = games[1], logs[1], found[deal, index]
            public, left = game.public, depth
            engine.step(game, log, actions[index])
            while not public.over and (left or public.turn != seat):
                left -= public.turn == seat
                target, want = seating.decide(game, log, player, table, networks)
                engine.ask(game, log, target, want)
            out[_LEAD] = rewards.lead(public, seat) / (public.players - 1)
            if public.over:
                out[_RESULT] = engine.final_return(public, seat)
            else:
                seating.run_network(game, log, player.plan, table, networks)
                shared.mean_over_asks(player.plan, work, mask.sum(), out, _MEANS)
                out[_UNFINISHED] = 1
    return 0
