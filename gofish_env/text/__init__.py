"""The game in words: wording, prompts for language models, and reading their answers."""

from gofish_env.text.answers import read_ask, why_not
from gofish_env.text.prompts import may_be_asked, news
from gofish_env.text.sentences import UnclearError
from gofish_env.text.wording import (
    book_rank,
    book_word,
    counted,
    describe,
    how_to_play,
    listed,
    some,
)

__all__ = [
    "UnclearError",
    "book_rank",
    "book_word",
    "counted",
    "describe",
    "how_to_play",
    "listed",
    "may_be_asked",
    "news",
    "read_ask",
    "some",
    "why_not",
]
