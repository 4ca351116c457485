"""Measure a model behind any OpenAI-compatible server. It needs `pip install openai`.

python examples/openai_agent.py http://127.0.0.1:8000/v1 MODEL --rules classic --games 200

A server that wants a key gets $OPENAI_API_KEY.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor

import openai

import gofish_agents

parser = argparse.ArgumentParser()
parser.add_argument("url", help="the server's address, up to and including /v1")
parser.add_argument("model")
parser.add_argument("--rules", default="small")
parser.add_argument("--vs", default="random")
parser.add_argument("--games", type=int, default=100)
parser.add_argument("--requests", type=int, default=8, help="the most in flight at once")
args = parser.parse_args()

key = os.environ.get("OPENAI_API_KEY", "none")
client = openai.OpenAI(base_url=args.url, api_key=key, max_retries=5)


def complete(prompt: str) -> str | None:
    chat = [{"role": "user", "content": prompt}]
    reply = client.chat.completions.create(model=args.model, messages=chat)
    return reply.choices[0].message.content


with client, ThreadPoolExecutor(args.requests) as pool:
    agent = gofish_agents.TextAgent(lambda prompts: [*pool.map(complete, prompts)], name=args.model)
    result = gofish_agents.evaluate(agent, args.vs, args.rules, args.games)
print(result)
