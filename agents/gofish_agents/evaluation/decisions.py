"""A row for each ask of some recorded games, with what an agent makes of that position."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gofish_agents.agent import Agent
from gofish_agents.loading import AgentLike, load
from gofish_agents.play.seated_agent import FORFEITS, SeatedAgent
from gofish_agents.scoring import Probs
from gofish_env import Game, GameRecord, GoFishError, View, read_records
from gofish_env.core.names import want_name
from gofish_env.errors import brief
from gofish_env.io import StrPath
from gofish_env.layouts import layout_for

Row = dict[str, Any]


def decisions(
    records: StrPath | GameRecord | Game | Iterable[GameRecord | Game], agent: AgentLike
) -> Iterator[Row]:
    """Yield a dict for each ask in some games, ready for `pandas.DataFrame`.

    A row holds the position as the asker saw it, the ask that was made and what came of it, and
    `agent`'s probabilities and value there. The agent is shown every seat's asks, whoever made
    them, and never a hidden card. Actions have the engine's numbers.

    Args:
        records: a file of records; or one or more of `GameRecord` or `Game`.

    Example:
        ```python
        evaluate("memory", vs="champion", games=100, record="games.jsonl")
        rows = pandas.DataFrame(decisions("games.jsonl", "champion"))
        print(rows.groupby("player")["probability"].mean())
        ```
    """
    loaded = load(agent)
    if loaded.sees_all:
        raise GoFishError(f"{loaded.name} sees all cards, so it cannot judge what a seat knew")
    if isinstance(records, str | os.PathLike):
        return _rows(read_records(records), loaded)
    return _rows(records if isinstance(records, Iterable) else [records], loaded)


def _rows(records: Iterable[object], agent: Agent) -> Iterator[Row]:
    rules = None
    for number, given in enumerate(records):
        record = GameRecord.of(given) if isinstance(given, Game) else given
        if not isinstance(record, GameRecord):
            raise GoFishError(f"decisions takes records or games, not {brief(record)}")
        if record.rules != rules:
            rules = record.rules
            fitted = load(agent, rules)
        judge = _Judge(fitted, record)
        shares = record.game().win_shares() if record.over else [None] * rules.players
        game = record.game(0)
        for move, action in enumerate(record.actions):
            view = game.view(game.turn)
            opinion = judge.opinion(game, view, action)
            game.step(action)
            yield {
                "game": number,
                "move": move,
                "seat": view.seat,
                "player": record.names[view.seat],
                **_facts(view, action),
                "caught": game.events[len(view.events)].count,
                "win_share": shares[view.seat],
                **opinion,
            }


def _facts(view: View, action: int) -> Row:
    """Describe a position and its ask, by what the asker knew."""
    rules = view.rules
    layout = layout_for(rules, "summary", None)[0]
    odds = view.observation("summary")[layout.blocks["odds"]][rules.width :]
    legal = view.legal_actions()
    target, want = view.ask_of(action)
    books = list(view.books)
    own_books = books.pop(view.seat)
    return {
        "stock_size": view.stock_size,
        "hand": view.hand,
        "books": own_books,
        "lead": own_books - max(books),
        "legal_asks": len(legal),
        "action": action,
        "target": target,
        "want": want,
        "ask": _in_words(view, action),
        "odds": float(odds[action]),
        "best_odds": float(odds[legal].max()),
    }


def _in_words(view: View, action: int) -> str:
    target, want = view.ask_of(action)
    return f"seat {target} for {want_name(view.rules, want)}"


class _Judge:
    """A judge is an agent that sits in every seat of one game, and is asked at every move."""

    def __init__(self, agent: Agent, record: GameRecord) -> None:
        self._seated = SeatedAgent(agent, record.rules, 1)
        self._rng = np.random.default_rng(0)
        seats = np.arange(record.rules.players)
        if self._seated.policy:
            self._seated.start_states(np.zeros_like(seats), seats)
        else:
            for seat in seats.tolist():
                self._seated.start_player((0, seat), self._rng)

    def opinion(self, game: Game, view: View, action: int) -> Row:
        """Return what the agent makes of a position, and move its state on."""
        probs, choice, value = self._ask(game, view)
        return {
            "agent_action": choice,
            "agent_ask": None if choice is None else _in_words(view, choice),
            "probability": None if probs is None else float(probs[action]),
            "probabilities": probs,
            "value": value,
        }

    def _ask(self, game: Game, view: View) -> tuple[Probs | None, int | None, float | None]:
        place = (0, view.seat)
        if policy := self._seated.policy:
            value = None
            if policy.has_critic:
                seen = view.observation(policy.observation, policy.history_length)
                mask = view.action_mask(policy.observation)
                states = self._seated.state_at(place)[None]
                value = float(policy.values(seen[None], states, mask[None])[0])
            (probs,) = self._seated.probabilities(*game.arrays, *np.array([place], np.intp).T)
            return probs, int(probs.argmax()), value
        player = self._seated.players[place]
        probs = np.asarray(player.probabilities(view)) if player.states_probabilities else None
        (answer,) = self._seated.answers([place], [view], [self._rng])
        if probs is not None:
            return probs, int(probs.argmax()), None
        return None, None if answer == FORFEITS else answer, None
