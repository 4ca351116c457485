"""Train a chat model that can call tools, by TRL's GRPO. It needs `pip install trl`.

python examples/trl_grpo.py Qwen/Qwen3-0.6B --steps 200
"""

import argparse
import functools
import random

import datasets
import pyarrow
import torch
import transformers
import trl

import gofish_agents
from gofish_env.core.names import want_name

parser = argparse.ArgumentParser()
parser.add_argument("model", help="a name on the hub, or a folder")
parser.add_argument("--rules", default="tiny")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--group", type=int, default=8, help="games of one deal in each step")
parser.add_argument("--out", default="runs/grpo")
parser.add_argument("--tokens", type=int, default=64, help="the model's allowance for each ask")
args = parser.parse_args()

make_env = functools.partial(gofish_agents.TextEnv, args.rules, opponents="random")
tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)


def tokens_in_game(seed: int) -> int:
    """Play a game at random, and count the tokens that its whole conversation would take."""
    env = make_env()
    rng = random.Random(seed)
    total = len(tokenizer.encode(env.reset(seed)))
    while not env.done:
        target, want = env.view.ask_of(rng.choice(env.view.legal_actions()))
        reply = env.step(f"I ask Player {target} for {want_name(env.rules, want)}.")
        total += args.tokens + len(tokenizer.encode(reply))
    return total


# TRL's limit is for a whole game, the environment's replies included. A game that passes it is left
# unfinished and pays -1 however it was played, so the limit must fit the rules.
limit = int(1.25 * max(tokens_in_game(seed) for seed in range(50)))
context = transformers.AutoConfig.from_pretrained(args.model).get_text_config()
if limit > context.max_position_embeddings:
    parser.error(
        f"a game of {args.rules} may take {limit:,} tokens, but {args.model} holds only "
        f"{context.max_position_embeddings:,}: choose shorter rules, such as tiny or small"
    )

# `reset` adds the game's prompt to the last message. A row's seed gives its group the same deal.
chat = [{"role": "user", "content": "Make each ask with the step tool, until the game ends.\n\n"}]
rows = [{"prompt": chat, "seed": seed} for seed in range(args.steps)]
# `Dataset.from_list` would work out a fingerprint, which fails in datasets 5.2.
deals = datasets.Dataset(pyarrow.Table.from_pylist(rows), fingerprint="deals")
config = trl.GRPOConfig(
    output_dir=args.out,
    max_steps=args.steps,
    num_generations=args.group,
    per_device_train_batch_size=args.group,
    max_completion_length=limit,
    chat_template_kwargs={"enable_thinking": False},  # thinking would use up each ask's allowance
    bf16=torch.cuda.is_available(),
    logging_steps=1,
)
trainer = trl.GRPOTrainer(
    args.model,
    args=config,
    train_dataset=deals,
    environment_factory=make_env,
)
trainer.train()
