"""Learn by self-play through the PettingZoo AEC environment, with plain policy gradients.

    python train/self_play_aec.py --rules pairs

One network plays every seat. A seat often moves several times in a row, and earns rewards on the
others' moves, so a move is credited with all that its own seat earns until that seat moves again.
That is what `last()` reports. For speed, use `gofish_env.Batch` or `gofish train` instead.
"""

import argparse
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

import gofish_env
from gofish_agents import FunctionAgent, evaluate


@dataclasses.dataclass
class Move:
    observation: Any
    mask: Any
    action: int
    reward: float = 0.0


class Scorer(nn.Module):
    """Scores each (opponent, want) from five facts about it, with the same weights for all."""

    def __init__(self, layout: gofish_env.Layout) -> None:
        super().__init__()
        self.layout = layout
        self.layers = nn.Sequential(nn.Linear(5, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, observations: Any, masks: Any) -> torch.Tensor:
        seen = self.layout.split(observations)  # rows of seats begin with the observer's own
        mine = (seen["hand"][:, None], seen["known"][:, :1])
        theirs = (seen["known"][:, 1:], seen["unseen"][:, 1:], seen["odds"][:, 1:])
        facts = torch.as_tensor(np.stack(np.broadcast_arrays(*mine, *theirs), axis=-1))
        scores: torch.Tensor = self.layers(facts).flatten(1)
        return scores.masked_fill(torch.as_tensor(masks == 0), -1e8)


def play(env: gofish_env.GoFishEnv, choose: Callable[[Any, Any], int]) -> dict[str, list[Move]]:
    """Play out a game that has been reset, and return each seat's moves."""
    moves: dict[str, list[Move]] = {agent: [] for agent in env.agents}
    for agent in env.agent_iter():
        seen, reward, terminated, _, _ = env.last()
        if moves[agent]:  # what a seat earns before its first move is none of its doing
            moves[agent][-1].reward = reward
        action = None
        if not terminated:
            action = choose(seen["observation"], seen["action_mask"])
            moves[agent].append(Move(seen["observation"], seen["action_mask"], action))
        env.step(action)
    return moves


def discounted(moves: list[Move], gamma: float) -> list[float]:
    returns = [0.0]
    for move in reversed(moves):
        returns.append(move.reward + gamma * returns[-1])
    return returns[:0:-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", default="pairs")
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--updates", type=int, default=100)
    parser.add_argument("--games", type=int, default=16, help="for each update")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    env = gofish_env.env(args.rules, players=args.players, reward="books")
    env.reset(seed=args.seed)
    scorer = Scorer(env.layout)
    optimizer = torch.optim.Adam(scorer.parameters(), lr=0.02)

    def scores(observations: Any, masks: Any) -> Any:
        with torch.no_grad():
            return scorer(observations, masks).numpy()

    def sample(observation: Any, mask: Any) -> int:
        return int(np.argmax(scores(observation[None], mask[None]) + rng.gumbel(size=len(mask))))

    for _ in range(args.updates):
        moves: list[Move] = []
        returns: list[float] = []
        for _ in range(args.games):
            env.reset()
            for own_moves in play(env, sample).values():
                moves += own_moves
                returns += discounted(own_moves, gamma=0.7)
        logits = scorer(np.stack([m.observation for m in moves]), np.stack([m.mask for m in moves]))
        actions = torch.tensor([move.action for move in moves])
        surprise = nn.functional.cross_entropy(logits, actions, reduction="none")
        advantages = torch.tensor(returns) - float(np.mean(returns))
        optimizer.zero_grad()
        torch.autograd.backward((surprise * advantages).mean())
        optimizer.step()

    agent = FunctionAgent(scores, sample=True, name="self-play")
    print(evaluate(agent, vs="random", rules=env.rules, games=4000))


if __name__ == "__main__":
    main()
