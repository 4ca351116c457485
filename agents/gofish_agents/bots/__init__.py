"""The scripted bots, one file for each."""

from gofish_agents.bots import expert
from gofish_agents.bots.bot import Bot
from gofish_agents.bots.choosing import EXPERT

__all__ = ["EXPERT", "Bot", "expert"]
