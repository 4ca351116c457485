"""The scripted bots, one file for each."""

from gofish_agents.bots.bot import Bot

__all__ = ["Bot"]
