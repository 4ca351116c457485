"""An agent that sees only `recent`, and keeps notes. It asks exactly as the `memory` bot does."""

import numpy as np

import gofish_agents
from gofish_env import Layout, Rules


def note_taker(rules: Rules) -> gofish_agents.FunctionAgent:
    layout, per_rank = Layout(rules, "recent"), rules.width // rules.ranks

    def recall(observations, masks, notes):
        """`notes` is [batch, seats, wants]: 1 for has, -1 for lacks, and 0 for unknown."""
        seen = layout.split(observations)
        notes[(notes < 0) & (seen["drawn"] > 0)[:, :, None]] = 0
        notes[(notes > 0) & (seen["laid"] > 0).repeat(per_rank, axis=2)] = 0
        named = (seen["was_asked"] > 0) | (seen["gained"] > 0) | (seen["has"] + seen["lacks"] > 0)
        if rules.must_hold or rules.ask == "card":  # otherwise asking says nothing of the asker
            named |= seen["asked_for"] > 0
        notes = np.where(named, seen["has"] - seen["lacks"], notes)
        held = seen["hand"].reshape(-1, rules.ranks, per_rank).mean(axis=2).repeat(per_rank, axis=1)
        return (2 * notes[:, 1:] + held[:, None]).reshape(masks.shape), notes

    blank = np.zeros((rules.players, rules.width), np.float32)
    return gofish_agents.FunctionAgent(recall, "recent", state=blank, name="note taker")


if __name__ == "__main__":
    for players in (2, 4):
        rules = Rules(players=players)
        for agent in (note_taker(rules), "memory"):
            print(gofish_agents.evaluate(agent, vs="memory", rules=rules, games=20_000))
