"""Measure a chat model from Hugging Face. It needs `pip install transformers`.

python examples/transformers_agent.py Qwen/Qwen3-4B-Instruct-2507 --rules classic --games 200
"""

import argparse

import torch
import transformers

import gofish_agents

parser = argparse.ArgumentParser()
parser.add_argument("model", help="a name on the hub, or a folder")
parser.add_argument("--rules", default="small")
parser.add_argument("--vs", default="random")
parser.add_argument("--games", type=int, default=100)
parser.add_argument("--tokens", type=int, default=512, help="the most in one answer")
parser.add_argument("--batch-size", type=int, default=8)
args = parser.parse_args()

dtype = "auto" if torch.accelerator.is_available() else "float32"  # most CPUs are slow in 16 bits
model = transformers.pipeline("text-generation", args.model, dtype=dtype)
model.tokenizer.padding_side = "left"


def answer(prompts: list[str]) -> list[str]:
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    replies = model(chats, max_new_tokens=args.tokens, do_sample=False, batch_size=args.batch_size)
    return [reply[0]["generated_text"][-1]["content"] for reply in replies]


agent = gofish_agents.TextAgent(answer, name=args.model)
result = gofish_agents.evaluate(agent, args.vs, args.rules, args.games)
print(result)
