"""An agent that sees only `recent`, and keeps a hidden state. It asks exactly as `memory` does."""

import numpy as np

import gofish_agents
from gofish_env import Layout, Rules


def stateful_agent(rules: Rules) -> gofish_agents.FunctionAgent:
    layout, per_rank = Layout(rules, "recent"), rules.width // rules.ranks

    def recall(observations, masks, states):
        """`states` is [batch, seats, wants]: 1 for has, -1 for lacks, and 0 for unknown."""
        seen = layout.split(observations)
        states[(states < 0) & (seen["drawn"] > 0)[:, :, None]] = 0
        states[(states > 0) & (seen["laid"] > 0).repeat(per_rank, axis=2)] = 0
        named = (seen["was_asked"] > 0) | (seen["gained"] > 0) | (seen["has"] + seen["lacks"] > 0)
        if rules.must_hold or rules.ask == "card":  # otherwise asking says nothing of the asker
            named |= seen["asked_for"] > 0
        states = np.where(named, seen["has"] - seen["lacks"], states)
        held = seen["hand"].reshape(-1, rules.ranks, per_rank).mean(axis=2).repeat(per_rank, axis=1)
        return (2 * states[:, 1:] + held[:, None]).reshape(masks.shape), states

    blank = np.zeros((rules.players, rules.width), np.float32)
    return gofish_agents.FunctionAgent(recall, "recent", state=blank, name="stateful")


if __name__ == "__main__":
    for players in (2, 4):
        rules = Rules(players=players)
        for agent in (stateful_agent(rules), "memory"):
            print(gofish_agents.evaluate(agent, vs="memory", rules=rules, games=20_000))
