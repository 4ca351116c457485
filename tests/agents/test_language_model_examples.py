"""The three examples for language models, on a scripted server and on tiny local models."""

import http.server
import itertools
import json
import os
import runpy
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest

from gofish_agents import TextAgent, evaluate
from gofish_env import Game
from tests.agents.test_language_models import lowest_ask, reader

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def choices(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return [{"index": 0, "message": message, "finish_reason": finish_reason}]


@pytest.fixture
def through_a_server(monkeypatch):
    """Run the OpenAI example against a local server, whose `choices` are `reply(ask)`."""
    pytest.importorskip("openai")

    def play(reply, *arguments):
        headers = []

        class Chat(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                assert (self.path, request["model"]) == ("/v1/chat/completions", "reader")
                headers.append(str(self.headers))
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                ask = lowest_ask(request["messages"][-1]["content"])
                self.wfile.write(json.dumps({"choices": reply(ask)}).encode())

        made_up = {"OPENAI_API_KEY": "private-key", "OPENAI_ORG_ID": "private-org", "MINE": "mine"}
        with (
            mock.patch.dict(os.environ, made_up, no_proxy="127.0.0.1"),
            http.server.ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server,
        ):
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            url = f"http://127.0.0.1:{server.server_port}/v1"
            try:
                ran = run(monkeypatch, "openai_agent", url, "reader", "--games", 2, *arguments)
            finally:
                server.shutdown()
        return ran["result"], "".join(headers)

    return play


def test_the_openai_example_reads_every_shape_of_reply(through_a_server):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Any aces?"}]}
    shapes = itertools.cycle(
        [choices, lambda _: None, lambda ask: choices([thought, {"type": "text", "text": ask}])]
    )
    result, _ = through_a_server(lambda ask: next(shapes)(ask), "--requests", 1)
    assert result == evaluate(TextAgent(reader), "random", "small", 2)


def test_the_openai_example_plays_no_answer_that_was_cut_off(through_a_server):
    result, _ = through_a_server(lambda ask: choices(ask, "length"))
    assert result.bad_answers == result.answers > 0


def test_the_openai_example_sends_another_server_only_the_key_that_was_named(through_a_server):
    assert "private" not in through_a_server(choices)[1]
    _, headers = through_a_server(choices, "--key-variable", "MINE")
    assert "Bearer mine" in headers
    assert "private" not in headers


def tiny_model(folder, template, context=32_768, **special):
    """Save an untrained model, with a tokenizer that has learnt the words of the prompts."""
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    words = tokenizers.ByteLevelBPETokenizer()
    marks = ["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "<think>", "</think>"]
    game = Game(seed=0)
    while not game.over:
        game.step(game.legal_actions()[0])
    texts = [game.view(0).text(), '{"name": "step", "arguments": {"answer": "any?"}}'] * 2
    words.train_from_iterator(texts, 800, special_tokens=marks[:2], show_progress=False)
    words.add_tokens(marks[2:])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words._tokenizer, eos_token="<|im_end|>", chat_template=template, **special
    )
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=context,
        eos_token_id=tokenizer.eos_token_id,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer


def script(monkeypatch, tokenizer, say):
    """Make every model go on from a text with `say(text)`."""
    import torch
    import transformers

    def generate(self, input_ids, **keywords):
        said = [tokenizer.encode(say(tokenizer.decode(row))) for row in input_ids]
        longest = max(map(len, said))
        padded = [row + [tokenizer.eos_token_id] * (longest - len(row)) for row in said]
        return torch.cat([input_ids, torch.tensor(padded)], dim=1)

    monkeypatch.setattr(transformers.GenerationMixin, "generate", generate)


OPENS_THINKING = "{{ messages[0].content }}<|im_start|>assistant\n<think>\n\n"


@pytest.mark.long
def test_the_transformers_example_runs_a_model_with_no_pad_token(monkeypatch, tmp_path):
    tiny_model(tmp_path, OPENS_THINKING)
    ran = run(monkeypatch, "transformers_agent", tmp_path, "--games", 4, "--tokens", 4)
    assert ran["result"].bad_answers == ran["result"].answers > 0


@pytest.mark.long
@pytest.mark.parametrize("closing", ["", "</think>"])
def test_the_transformers_example_knows_when_the_template_opened_the_thinking(
    monkeypatch, tmp_path, closing
):
    script(
        monkeypatch, tiny_model(tmp_path, OPENS_THINKING), lambda text: closing + lowest_ask(text)
    )
    result = run(monkeypatch, "transformers_agent", tmp_path, "--games", 4)["result"]
    assert result.bad_answers == (0 if closing else result.answers)


@pytest.mark.long
def test_the_trl_example_leaves_room_for_a_whole_game_of_classic(monkeypatch, tmp_path, capsys):
    template = pytest.importorskip("trl.chat_template_utils").qwen3_chat_template
    tokenizer = tiny_model(tmp_path / "model", template, pad_token="<|im_start|>")

    def call_step(text):
        if "Game over" in text:
            return "Good game.<|im_end|>"
        call = {"name": "step", "arguments": {"answer": lowest_ask(text).split("\n")[1]}}
        return f"<tool_call>\n{json.dumps(call)}\n</tool_call><|im_end|>"

    script(monkeypatch, tokenizer, call_step)
    arguments = ("--rules", "classic", "--steps", 1, "--group", 2, "--out", tmp_path / "run")
    trainer = run(monkeypatch, "trl_grpo", tmp_path / "model", *arguments)["trainer"]
    assert [env.done for env in trainer.environments] == [True, True]
    assert trainer.state.log_history[0]["tools/failure_frequency"] == 0

    tiny_model(tmp_path / "short", template, context=2048)
    with pytest.raises(SystemExit):
        run(monkeypatch, "trl_grpo", tmp_path / "short", *arguments)
    assert "holds only 2,048" in capsys.readouterr().err
