"""Go Fish players: bots, trained policies, the arena that measures them, and their environments."""

from gofish_agents.agent import Agent, choose
from gofish_agents.arena import evaluate
from gofish_agents.loading import load
from gofish_agents.policy import Policy, UntrainedRulesWarning
from gofish_agents.pool import Pool
from gofish_agents.results import Result
from gofish_agents.scoring import FunctionAgent

__all__ = [
    "Agent",
    "FunctionAgent",
    "Policy",
    "Pool",
    "Result",
    "UntrainedRulesWarning",
    "choose",
    "evaluate",
    "load",
]
