"""Taking a model's thinking, special tokens and mark-up out of its answer."""

import json
import re
import unicodedata

from gofish_env.text.sentences import UnclearError

MAX_LENGTH = 40_000
"""Of an answer with more characters, only whole lines within half this of either end are read."""

_THINK = "(?:seed:)?(?:think|thinking|thought|reasoning)"
_THINKING_STARTS = re.compile(
    rf"""
    (?i: [<\[◁] {_THINK} [>\]▷] | <\|(?:begin_of_thought|start_thinking)\|> )
    | <\|channel\|> \s* analysis                      # gpt-oss
    | ^\s* (?:assistant)? analysis (?=[^\s:])         # the same, without its special tokens
    | <\|channel> | <unused94>                        # Gemma
    | ^\s* thought \n                                 # the same, without its special tokens
    """,
    re.VERBOSE,
)
_THINKING_ENDS = re.compile(
    rf"""
    (?i: [<\[◁] / {_THINK} [>\]▷] | <\|(?:end_of_thought|end_thinking)\|> )
    | <\|channel\|> \s* final (?:\s* <\|constrain\|> \w+)? | assistantfinal
    | <channel\|> | <unused95>
    """,
    re.VERBOSE,
)
_SPECIAL_TOKEN = re.compile(r"<\|[^<>\s]+>|<\w+\|>|<(?:end_of_turn|eos|pad)>")
_DECORATION = re.compile(r"</\w+>|<tool_call>|```(?:json|text)?|[_*`]")
_PLAIN_LETTERS = str.maketrans("\u2019\u0130\u0131\u201c\u201d", '\'Ii""')
_JSON_KEYS = re.compile(
    r"(?i)(?:final|target|ask|asked)?[ _]?"
    r"(player|seat|opponent|target|to|rank|card|want|suit|answer|ask|action|move|arguments)"
    r"(?:[ _](?:id|number|to[ _]ask))?"
)
_JSON_WORDS = {"to": "player", "arguments": ""}


def plain_text(answer: str) -> str:
    """Return what a model said aloud, with any JSON put as words.

    An answer that stops inside its thinking or its JSON raises `UnclearError`.
    """
    text = _without_thinking(answer)
    if len(text) > MAX_LENGTH:
        start = text[: MAX_LENGTH // 2].rpartition("\n")[0]
        end = text[-MAX_LENGTH // 2 :].partition("\n")[2]
        text = f"{start}\n{end}"
    if re.search(r'\{\s*"', text.rpartition("}")[2]):
        raise UnclearError("The answer stops before its JSON does.")
    text = unicodedata.normalize("NFKC", _without_json(text)).translate(_PLAIN_LETTERS)
    text = re.sub(r"(?i)<answer>", "\nanswer: ", text)
    text = re.sub(r"(?m)^[^\S\n]*\* ", "- ", text)
    text = _DECORATION.sub(" ", _SPECIAL_TOKEN.sub("\n", text))
    text = re.sub(r"(?i)(\banswer(?: is)? *:)\s+", r"\1 ", text)
    return re.sub(r"[^\S\n]+", " ", text)


def _without_thinking(answer: str) -> str:
    *earlier, last = _THINKING_ENDS.split(answer)
    if _THINKING_STARTS.search(last):
        raise UnclearError("The answer stops before its thinking does.")
    # Thinking with no start of its own was opened by the chat template.
    starts = filter(None, map(_THINKING_STARTS.search, earlier))
    return "\n".join([*(start.string[: start.start()] for start in starts), last])


def _without_json(text: str) -> str:
    def as_words(pairs: list[tuple[str, object]]) -> str:
        known = [(found[1], value) for key, value in pairs if (found := _JSON_KEYS.fullmatch(key))]
        known.sort(key=lambda pair: (pair[0].lower() == "suit", pair[0].lower() == "rank"))
        words = (f"{_JSON_WORDS.get(key.lower(), key)}: {value}" for key, value in known)
        return " ".join(words) or "none"

    decoder = json.JSONDecoder(object_pairs_hook=as_words)
    at = 0
    while (start := text.find("{", at)) >= 0:
        try:
            words, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            at = start + 1
        else:
            text = f"{text[:start]} {words} {text[end:]}"
            at = start + len(words)
    return text
