"""Go Fish players: bots, trained policies, the arena that measures them, and their environments."""

from gofish_agents import beliefs as beliefs
from gofish_agents import catalog as catalog
from gofish_agents.agent import Agent
from gofish_agents.description import UntrainedRulesWarning
from gofish_agents.evaluation.decisions import decisions
from gofish_agents.evaluation.measuring import evaluate
from gofish_agents.evaluation.results import Result
from gofish_agents.evaluation.tournaments import Tournament, tournament
from gofish_agents.function_agent import FunctionAgent
from gofish_agents.loading import load
from gofish_agents.moves import choose
from gofish_agents.neural.policy import Policy
from gofish_agents.pool import Pool
from gofish_agents.solving.exact import Exploitability, exploitability
from gofish_agents.text_agent import TextAgent
from gofish_agents.text_env import TextEnv

__all__ = [
    "Agent",
    "Exploitability",
    "FunctionAgent",
    "Policy",
    "Pool",
    "Result",
    "TextAgent",
    "TextEnv",
    "Tournament",
    "UntrainedRulesWarning",
    "choose",
    "decisions",
    "evaluate",
    "exploitability",
    "load",
    "tournament",
]
