"""MaskablePPO against scripted bots, with nothing hidden: a script to copy and change.

    python train/maskable_ppo.py --players 2 --steps 3000000

`gofish train` does the same, and adds checkpoints, logs and self-play.
"""

import argparse
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO

from gofish_agents import evaluate
from gofish_train import SharedPolicy, make_vec_env, to_policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", default="classic")
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/maskable_ppo.safetensors"))
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists: choose another --out")

    torch.set_num_threads(1)  # the network is too small to gain from more
    envs = make_vec_env(
        args.rules,
        players=args.players,
        num_envs=1024,
        opponents={"memory": 0.8, "counter": 0.1, "random": 0.1},
        reward={"win": 0.5, "books": 0.15},
    )
    model = MaskablePPO(
        SharedPolicy,
        envs,
        n_steps=32,
        batch_size=2048,
        n_epochs=1,
        gamma=1.0,
        gae_lambda=0.9,
        ent_coef=0.02,
        # What remains falls below 0 when the last rollout overshoots.
        learning_rate=lambda remaining: 3e-3 * max(remaining, 0),
        seed=args.seed,
        device="cpu",
        verbose=1,
    )
    model.learn(args.steps, log_interval=10)

    policy = to_policy(model, sample=False)
    policy.save(args.out)
    for bot in ("random", "memory", "expert"):
        print(evaluate(policy, vs=bot, games=10_000))


if __name__ == "__main__":
    main()
