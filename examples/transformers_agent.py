"""Measure a chat model from Hugging Face. It needs `pip install transformers`.

python examples/transformers_agent.py Qwen/Qwen3-4B-Instruct-2507 --rules classic --games 200
"""

import argparse
import itertools
import re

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
parser.add_argument("--record", help="a file for the games, from which a stopped run goes on")
args = parser.parse_args()

device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
dtype = "float32" if device == "cpu" else "auto"  # most CPUs are slow in 16 bits
model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype).to(device)
tokenizer = transformers.AutoTokenizer.from_pretrained(args.model, padding_side="left")
if tokenizer.pad_token is None:
    tokenizer.pad_token = tokenizer.eos_token
pad = tokenizer.pad_token_id


def complete(prompts: list[str]) -> list[str]:
    """Answer one batch of prompts, keeping the tokens that show where the thinking ends."""
    chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
    texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    inputs = tokenizer(texts, padding=True, add_special_tokens=False, return_tensors="pt")
    outputs = model.generate(
        inputs.input_ids.to(device),
        attention_mask=inputs.attention_mask.to(device),
        max_new_tokens=args.tokens,
        do_sample=False,
        pad_token_id=pad,
    )
    answers = []
    for text, tokens in zip(texts, outputs[:, inputs.input_ids.shape[1] :].tolist(), strict=True):
        said = itertools.takewhile(lambda token: token not in (pad, tokenizer.eos_token_id), tokens)
        # If the chat template opened the thinking, the answer must show that it starts inside it.
        opened = re.search(r"(<think>|<\|channel>thought)?\s*$", text)[0]
        answers.append(opened + tokenizer.decode(list(said)))
    return answers


def answer(prompts: list[str]) -> list[str]:
    starts = range(0, len(prompts), args.batch_size)
    return [text for at in starts for text in complete(prompts[at : at + args.batch_size])]


agent = gofish_agents.TextAgent(answer, name=args.model)
result = gofish_agents.evaluate(agent, args.vs, args.rules, args.games, record=args.record)
print(result)
