"""Go Fish players: bots, trained policies, the arena that measures them, and their environments."""

from gofish_agents.agent import Agent, choose
from gofish_agents.arena import evaluate
from gofish_agents.exact import Exploitability, exploitability
from gofish_agents.loading import load
from gofish_agents.policy import Policy, UntrainedRulesWarning
from gofish_agents.pool import Pool
from gofish_agents.results import Result
from gofish_agents.scoring import FunctionAgent
from gofish_agents.tournaments import Tournament, tournament

__all__ = [
    "Agent",
    "Exploitability",
    "FunctionAgent",
    "Policy",
    "Pool",
    "Result",
    "Tournament",
    "UntrainedRulesWarning",
    "choose",
    "evaluate",
    "exploitability",
    "load",
    "tournament",
]
