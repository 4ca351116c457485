"""What tuning an expert of your own needs: `Bot("mine", EXPERT, weights)`, a weight a term."""

from gofish_agents.bots import choosing, expert

EXPERT = choosing.KINDS.index("expert-v0")
EXPERT_TERMS = expert.TERMS
