"""Train a chat model that can call tools, by TRL's GRPO. It needs `pip install trl`.

python examples/trl_grpo.py Qwen/Qwen3-0.6B --steps 200
"""

import argparse
import functools

import datasets
import torch
import trl

import gofish_agents

parser = argparse.ArgumentParser()
parser.add_argument("model", help="a name on the hub, or a folder")
parser.add_argument("--rules", default="tiny")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--group", type=int, default=8, help="games of one deal in each step")
parser.add_argument("--out", default="runs/grpo")
args = parser.parse_args()

# `reset` adds the game's prompt to the last message. A row's seed gives its group the same deal.
chat = [{"role": "user", "content": "Make each ask with the step tool, until the game ends.\n\n"}]
deals = datasets.Dataset.from_list([{"prompt": chat, "seed": seed} for seed in range(args.steps)])
config = trl.GRPOConfig(
    output_dir=args.out,
    max_steps=args.steps,
    num_generations=args.group,
    per_device_train_batch_size=args.group,
    max_completion_length=2048,  # for a whole game, the environment's replies included
    bf16=torch.cuda.is_available(),
    logging_steps=1,
)
trainer = trl.GRPOTrainer(
    args.model,
    args=config,
    train_dataset=deals,
    environment_factory=functools.partial(gofish_agents.TextEnv, args.rules, opponents="random"),
)
trainer.train()
