"""Measure a model behind any OpenAI-compatible server. It needs `pip install openai`.

python examples/openai_agent.py http://127.0.0.1:8000/v1 MODEL --rules classic --games 200

$OPENAI_API_KEY is sent to OpenAI's own server alone. For another server that wants a key, name the
environment variable that holds it with `--key-variable`.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai

import gofish_agents

TRIES = 5

parser = argparse.ArgumentParser()
parser.add_argument("url", help="the server's address, up to and including /v1")
parser.add_argument("model")
parser.add_argument("--rules", default="small")
parser.add_argument("--vs", default="random")
parser.add_argument("--games", type=int, default=100)
parser.add_argument("--requests", type=int, default=8, help="the most in flight at once")
parser.add_argument("--key-variable", help="the environment variable that holds this server's key")
parser.add_argument("--record", help="a file for the games, from which a stopped run goes on")
args = parser.parse_args()

key = None  # the client then reads $OPENAI_API_KEY
if args.key_variable:
    key = os.environ.get(args.key_variable) or sys.exit(f"${args.key_variable} is not set")
if urlsplit(args.url)[:2] != ("https", "api.openai.com"):
    key = key or "none"
    # The client would also send the organisation, project and headers of your OpenAI account.
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        del os.environ[name]
client = openai.OpenAI(base_url=args.url, api_key=key, max_retries=TRIES)


def complete(prompt: str) -> str | None:
    """Return the model's answer, or None if it gave none."""
    chat = [{"role": "user", "content": prompt}]
    for attempt in range(TRIES):
        reply = client.chat.completions.create(model=args.model, messages=chat)
        if reply.choices:
            break
        time.sleep(0.1 * attempt)  # some servers report a passing failure as `choices: null`
    else:
        print(f"No answer in {TRIES} requests: {reply.to_json(indent=None)}", file=sys.stderr)
        return None
    choice = reply.choices[0]
    if choice.message is None or choice.finish_reason == "length":
        return None  # text that was cut off may be thinking that nothing marks as such
    content = choice.message.content
    if isinstance(content, list):  # it comes in parts, and those of other types hold the thinking
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content


with client, ThreadPoolExecutor(args.requests) as pool:
    agent = gofish_agents.TextAgent(lambda prompts: [*pool.map(complete, prompts)], name=args.model)
    result = gofish_agents.evaluate(agent, args.vs, args.rules, args.games, record=args.record)
print(result)
