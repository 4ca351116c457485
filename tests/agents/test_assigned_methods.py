"""A method that is set on one agent object either plays or is refused."""

import copy

import pytest

from gofish_agents import Agent, FunctionAgent, evaluate, load
from gofish_env import GoFishError


def lowest(view, rng):
    return view.legal_actions()[0]


class Lowest(Agent):
    def act(self, view, rng):
        return lowest(view, rng)


class Highest(Agent):
    def act(self, view, rng):
        return view.legal_actions()[-1]


@pytest.mark.parametrize("name", ["memory", "champion", "robust", FunctionAgent(lambda _, m: m)])
def test_an_act_that_would_be_passed_over_is_refused(name):
    agent = copy.copy(load(name))
    agent.act = lowest
    with pytest.raises(GoFishError, match="write a class of your own"):
        evaluate(agent, games=2)


def test_an_act_that_is_set_on_a_plain_agent_plays():
    agent = Highest()
    agent.act = lowest
    shares = [evaluate(one, games=40).mean_books for one in (agent, Lowest(), Highest())]
    assert shares[0] == shares[1] != shares[2]
