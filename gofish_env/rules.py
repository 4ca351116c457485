"""The options of the game, and the presets."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal

from gofish_env.errors import GoFishError, brief, unknown
from gofish_env.io.files import StrPath, clean_keys, prefix_errors, read_versioned
from gofish_env.io.values import as_choice, as_count, as_flag

FILE_VERSION = 1
MAX_PLAYERS = 6

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "classic": {},
    "pairs": {"book_size": 2, "show_draws": True, "refill": 5, "refill_when": "at_once"},
    "tiny": {"ranks": 3, "hand_size": 3},
    "small": {"ranks": 4, "suits": 3, "book_size": 3, "hand_size": 3},
}

_COUNTS = {
    "players": (2, MAX_PLAYERS),
    "book_size": (2, 4),
    "refill": (0, 52),
    "stall_limit": (1, 10_000),
    "ranks": (2, 13),
    "suits": (2, 4),
}
_CHOICES = {
    "ask": ("rank", "card"),
    "refill_when": ("own_turn", "at_once"),
    "turn_passes_to": ("left", "asked"),
    "ends": ("all_books", "first_out"),
}
_FLAGS = ("must_hold", "lucky_draw_again", "show_draws", "books_face_up")


class _NamesUnknownOptions(type):
    """Makes `Rules(playerz=3)` suggest `players`, as every other route to `Rules` does."""

    def __call__(cls, /, *values: Any, **options: Any) -> Any:
        check_options(options)
        return super().__call__(*values, **options)


@dataclasses.dataclass(frozen=True)
class Rules(metaclass=_NamesUnknownOptions):
    """`Rules` describes one variant of Go Fish. The defaults are the preset `classic`.

    Impossible rules raise `GoFishError`.

    Example:
        ```python
        four_players = Rules(players=4)
        pairs_face_down = Rules.preset("pairs", books_face_up=False)
        ```
    """

    players: int = 2
    """The table has this many seats: 2 to 6."""
    book_size: int = 4
    """This many cards of one rank make a book. It divides `suits`; 2 is the pairs game."""
    hand_size: int | None = None
    """Each seat is dealt this many cards. None deals 7 to two or three players, and 5 to more."""
    ask: Literal["rank", "card"] = "rank"
    """An ask is for every card of a rank, or for one exact card."""
    must_hold: bool = True
    """The asker must hold a card of the rank."""
    lucky_draw_again: bool = True
    """Drawing what was asked for earns another turn."""
    show_draws: bool = False
    """Every "go fish" draw is shown to the table."""
    books_face_up: bool = True
    """The table sees the cards of a laid book."""
    refill: int = 1
    """An empty hand draws this many cards. With 0 it sits out."""
    refill_when: Literal["own_turn", "at_once"] = "own_turn"
    """An empty hand draws when its turn comes, or at once."""
    turn_passes_to: Literal["left", "asked"] = "left"
    """After a miss, the turn goes to the asker's left, or to the player who was asked."""
    ends: Literal["all_books", "first_out"] = "all_books"
    """The game is played to the end, or stops once a hand or the stock is empty."""
    stall_limit: int = 200
    """This many asks in a row with no draw and no book end the game."""
    ranks: int = 13
    """The deck has this many ranks, from the aces up: 2 to 13."""
    suits: int = 4
    """The deck has this many suits: 2 to 4."""

    def __post_init__(self) -> None:
        given = vars(self)
        given.update({key: as_count(key, given[key], *span) for key, span in _COUNTS.items()})
        given.update({key: as_choice(key, given[key], words) for key, words in _CHOICES.items()})
        given.update({key: as_flag(key, given[key]) for key in _FLAGS})
        if isinstance(given["hand_size"], str) and given["hand_size"].strip().lower() == "none":
            given["hand_size"] = None  # TOML and the command line have no other way to say it
        if self.hand_size is not None:
            given["hand_size"] = as_count("hand_size", self.hand_size, 1, 52)
        self._check_fit()

    def __setstate__(self, options: dict[str, Any]) -> None:
        """A pickle, as in a Stable-Baselines3 archive, may be older than some of the options."""
        vars(self).update(vars(Rules(**options)))

    def _check_fit(self) -> None:
        dealt, deck = self.players * self.cards_each, self.deck_size
        if self.suits % self.book_size:
            raise GoFishError(
                f"book_size={self.book_size} must divide suits={self.suits}, or cards would be "
                "left over: change one of them"
            )
        if self.refill > deck:
            raise GoFishError(f"refill={self.refill} must be at most the deck's {deck} cards")
        if dealt > deck:
            raise GoFishError(
                f"dealing {self.cards_each} cards to {self.players} players takes {dealt}, but the "
                f"deck has {deck}: lower players or hand_size"
            )
        if dealt == deck and self.ends == "first_out":
            raise GoFishError(
                f"ends='first_out' needs a stock, but the deal takes all {deck} cards: "
                "lower players or hand_size"
            )

    @classmethod
    def preset(cls, name: str, /, **changes: Any) -> "Rules":
        """Return `classic`, `pairs`, `tiny` or `small`, with any fields changed."""
        return cls(**{**PRESETS[as_choice("preset", name, PRESETS)], **changes})

    @classmethod
    def from_file(cls, path: StrPath, /, **changes: Any) -> "Rules":
        """Read a TOML file of fields, which may start from a `preset`."""
        table, _ = read_versioned(path, FILE_VERSION)
        changed = "".join(f", with {key}={brief(value)}" for key, value in changes.items())
        with prefix_errors(f"{path}{changed}"):
            return rules_from_table(table, **changes)

    def replace(self, /, **changes: Any) -> "Rules":
        """Return these rules with some fields changed."""
        return Rules(**{**vars(self), **changes})

    @property
    def cards_each(self) -> int:
        """Each seat is dealt this many cards: `hand_size`, or its default for the table."""
        return self.hand_size or (7 if self.players <= 3 else 5)

    @property
    def deck_size(self) -> int:
        """This is the number of cards in the deck."""
        return self.ranks * self.suits

    @property
    def num_books(self) -> int:
        """This is the number of books that the whole deck makes."""
        return self.deck_size // self.book_size

    @property
    def width(self) -> int:
        """This is the number of wants: ranks, or cards under `ask="card"`."""
        return self.deck_size if self.ask == "card" else self.ranks

    @property
    def num_actions(self) -> int:
        """There is an action for each opponent and each want."""
        return (self.players - 1) * self.width

    def __str__(self) -> str:
        """Name the nearest preset, and what differs from it: `pairs, players=4`."""
        return _described(self)


@functools.lru_cache(maxsize=256)  # every rendered frame names its rules
def _described(rules: Rules) -> str:
    descriptions = [
        [name, *(f"{key}={value}" for key, value in changes_from(name, rules).items())]
        for name in PRESETS
    ]
    shortest = min(descriptions, key=len)
    return ", ".join(shortest)


RulesLike = Rules | StrPath | dict[str, Any]
"""A table of fields is what a `Rules` becomes in the JSON of a Gymnasium `EnvSpec`."""


class UnknownKeywordError(GoFishError, TypeError):
    """TorchRL tries keywords out, and knows one that is refused by Python's own type and words."""


def check_options(options: Mapping[str, Any], *takers: Callable[..., Any]) -> None:
    """Refuse an option that is neither a field of `Rules` nor a keyword of one of `takers`."""
    if not (others := options.keys() - Rules.__dataclass_fields__):
        return
    keywords = [
        keyword.name
        for taker in takers
        for keyword in inspect.signature(taker).parameters.values()
        if keyword.default is not keyword.empty
    ]
    for name in sorted(others - {*keywords}):
        error = unknown("option", name, dict.fromkeys([*keywords, *Rules.__dataclass_fields__]))
        if name in ("n_envs", "num_envs"):  # by their letters alone, these are nearest to `ends`
            ours = [word for word in ("num_envs", "games") if word in keywords]
            hint = f"Did you mean {ours[0]!r}?" if ours else "It suits a vector environment only."
            error = GoFishError(f"unknown option {name!r}. {hint}")
        if takers:
            raise UnknownKeywordError(f"{error} (unexpected keyword argument {brief(name)})")
        raise error


def changes_from(preset: str, rules: Rules) -> dict[str, Any]:
    """Return the fields in which `rules` differs from a preset."""
    base = {field.name: field.default for field in dataclasses.fields(Rules)} | {**PRESETS[preset]}
    return {key: value for key, value in vars(rules).items() if value != base[key]}


def rules_from_table(table: object, /, **changes: Any) -> Rules:
    """Return rules from a table in a file: fields in any letter case, and an optional `preset`."""
    if not isinstance(table, dict):
        raise GoFishError(f"rules must be a table of options, not {brief(table)}")
    options = clean_keys(table)
    return Rules.preset(options.pop("preset", "classic"), **{**options, **changes})


def as_rules(rules: RulesLike, /, **changes: Any) -> Rules:
    """Return rules from a `Rules`, a preset's name, a file or a table, with any fields changed."""
    if isinstance(rules, str) and rules in _PRESET_RULES and not changes:
        return _PRESET_RULES[rules]
    if isinstance(rules, Rules):
        return rules.replace(**changes) if changes else rules
    if isinstance(rules, dict) and all(isinstance(key, str) for key in rules):
        return rules_from_table(rules, **changes)
    if not isinstance(rules, str | os.PathLike):
        raise GoFishError(f"rules must be a Rules, a preset's name or a file, not {brief(rules)}")
    if isinstance(rules, str):
        is_file = os.path.isfile(rules) or not rules.strip().isidentifier()
        if rules.strip().lower() in PRESETS or not is_file:
            return Rules.preset(rules, **changes)
    return Rules.from_file(rules, **changes)


_PRESET_RULES = {name: Rules.preset(name) for name in PRESETS}
"""The presets are made once, because checking a new `Rules` takes longer than dealing a game."""
