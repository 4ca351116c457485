"""A bot of your own. Run this file, or name the bot wherever an agent is expected:

gofish eval examples/custom_bot.py:Listener --vs random --players 4
gofish eval examples/custom_bot.py:Listener:asks=3 --vs random --players 4
"""

import numpy as np

import gofish_agents
from gofish_env import View


class Listener:
    """Asks a player for what that player has lately asked for. Any object with `act` will do."""

    def __init__(self, asks: int = 12) -> None:
        self.asks = asks

    def act(self, view: View, rng: np.random.Generator) -> int:
        heard: set[tuple[int | None, int | None]] = set()
        for ask in [event for event in view.events if event.kind == "ask"][-self.asks :]:
            heard.add((ask.seat, ask.want))
            heard.discard((ask.target, ask.want))  # it had none, or has handed them over
        legal = view.legal_actions()
        likely = [action for action in legal if view.ask_of(action) in heard]
        return int(rng.choice(likely or legal))


if __name__ == "__main__":
    print(gofish_agents.evaluate(Listener(), vs="random", players=4, games=200, seed=0))
