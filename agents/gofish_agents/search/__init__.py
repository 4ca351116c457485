"""The search bot: it tries each ask on deals sampled from its beliefs, and plays them out."""

import math

import numpy as np
from numpy.typing import NDArray

from gofish_agents.agent import Agent, check_turn
from gofish_agents.beliefs.reading import compiled_agent
from gofish_agents.loading import AgentLike, load
from gofish_agents.search import improvement
from gofish_agents.search.rollouts import LEAD, SHARE, Rollouts
from gofish_env import GoFishError, Rules, View
from gofish_env.io.values import as_count
from gofish_env.layouts import layout_for

ROLLOUTS, AGENT = 600, "expert-v0"
MAX_ROLLOUTS = 10**7

_BOOK_VALUE = 0.3
"""A book of lead, in wins. Books are far less noisy than wins, and point the same way."""
_EVIDENCE = 1.0
"""How many standard errors a rival must gain to displace the rollout agent's own ask."""
_FEWEST_DEALS = 2


class Search(Agent):
    """Plays as `agent` would, unless up to `rollouts` rollouts show that another ask is better."""

    thread_safe = True

    def __init__(self, rollouts: int, agent: Agent) -> None:
        self.rollouts, self.agent = rollouts, agent
        self._seated: dict[Rules, Agent] = {}
        changed = [f"rollouts={rollouts}"] * (rollouts != ROLLOUTS)
        changed += [f"agent={agent.name}"] * (agent.name != AGENT)
        self.name = f"search-v0:{','.join(changed)}" if changed else "search-v0"

    def for_rules(self, rules: Rules) -> Agent:
        self._rollout_agent(rules)
        return self

    def _rollout_agent(self, rules: Rules) -> Agent:
        if rules not in self._seated:
            agent = compiled_agent(self.agent, rules, "search cannot roll out with")
            if getattr(agent, "state", None) is not None:
                raise GoFishError(f"search-v0 cannot roll out with {agent.name}, which has a state")
            self._seated[rules] = agent
        return self._seated[rules]

    def act(self, view: View, rng: np.random.Generator) -> int:
        check_turn(view)
        agent = self._rollout_agent(view.rules)
        usual = int(agent.act(view, rng))
        rivals = rng.permutation([action for action in view.legal_actions() if action != usual])
        rivals = rivals[: _affordable(len(rivals), self.rollouts)]
        if not len(rivals) or _makes_book(view, usual):
            return usual
        rival, gains = _best_rival(Rollouts(view, agent, rng), usual, rivals, self.rollouts)
        return rival if gains.mean() > _EVIDENCE * gains.std(ddof=1) / len(gains) ** 0.5 else usual


def search(rollouts: object = ROLLOUTS, agent: AgentLike = AGENT) -> Search:
    """`rollouts` is the most for one move. `agent` plays every seat in them: a bot or a policy."""
    player = load(agent)
    if player.sees_all:
        raise GoFishError(f"{player.name} sees all cards, so it may not play the rollouts")
    return Search(as_count("rollouts", rollouts, 0, MAX_ROLLOUTS), player)


def _rounds(rivals: int) -> int:
    return max(1, math.ceil(math.log2(rivals)))


def _affordable(rivals: int, budget: int) -> int:
    """How many of the rivals the budget can try on a few deals in every round."""
    while rivals and _FEWEST_DEALS * (rivals + 1) * _rounds(rivals) > budget:
        rivals -= 1
    return rivals


def _makes_book(view: View, action: int) -> bool:
    """Whether an ask is certain to catch and to complete a book, which needs no thought."""
    rules, (places, want) = view.rules, divmod(action, view.rules.width)
    seen = layout_for(rules, "summary", None)[0].split(view.observation())
    if seen["odds"][places + 1, want] < 1:
        return False
    per_rank = rules.width // rules.ranks
    held = sum(card // per_rank == want // per_rank for card in view.hand)
    caught = 1 if rules.ask == "card" else round(seen["known"][places + 1, want] * rules.suits)
    return bool(held + max(caught, 1) >= rules.book_size)


def _best_rival(
    rollouts: Rollouts, usual: int, rivals: NDArray[np.int64], budget: int
) -> tuple[int, NDArray[np.float64]]:
    """Successive halving. Returns the last rival, and its gain over `usual` on each deal."""
    gains = np.empty((0, len(rivals)))
    for rounds_left in range(_rounds(len(rivals)), 0, -1):
        actions = np.array([usual, *rivals])
        deals = budget // rounds_left // len(actions)
        budget -= deals * len(actions)
        outcomes = rollouts.play(actions, deals)
        values = outcomes[..., SHARE] + _BOOK_VALUE * outcomes[..., LEAD]
        gains = np.concatenate([gains, values[:, 1:] - values[:, :1]])
        kept = np.argsort(-gains.sum(axis=0), kind="stable")[: math.ceil(len(rivals) / 2)]
        rivals, gains = rivals[kept], gains[:, kept]
    return int(rivals[0]), gains[:, 0]


search_v0 = search


def search_v1(rollouts: object = improvement.ROLLOUTS) -> Agent:
    return improvement.improver(rollouts)
