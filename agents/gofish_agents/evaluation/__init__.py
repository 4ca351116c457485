"""Measuring agents against each other."""

from gofish_agents.evaluation import tournaments
from gofish_agents.evaluation.measuring import MAX_GAMES
from gofish_agents.evaluation.ratings import elo, odds
from gofish_agents.evaluation.results import REPORT_BOTS
from gofish_agents.evaluation.tournaments import Pairing

__all__ = ["MAX_GAMES", "REPORT_BOTS", "Pairing", "elo", "odds", "tournaments"]
