"""Who made each ask of a game: how a record's `about` says it, and how that is read back."""

from collections.abc import Sequence
from typing import NamedTuple

from gofish_env import GameRecord


class Spell(NamedTuple):
    """From one ask on, a seat is played by an agent, or by its person if that is None."""

    seat: int
    from_action: int
    agent: str | None
    fingerprint: str | None = None
    """This tells apart the versions of an agent that comes from a file."""


def about_round(number: int, firsts: Sequence[Spell], later: Sequence[Spell]) -> dict[str, object]:
    """Return the `about` of a table's record, from each seat's first spell and any later ones."""
    about: dict[str, object] = {"round": number, "agents": [spell.agent for spell in firsts]}
    if any(spell.fingerprint for spell in firsts):
        about["fingerprints"] = [spell.fingerprint for spell in firsts]
    if later:
        about["takeovers"] = [_as_takeover(spell) for spell in later]
    return about


def _as_takeover(spell: Spell) -> dict[str, object]:
    takeover = spell._asdict()
    if spell.fingerprint is None:
        del takeover["fingerprint"]
    return takeover


def spell_at(record: GameRecord, seat: int, action: int) -> Spell:
    """Return who a record says was playing a seat at one of its actions.

    `about` may hold anything, and an evaluation's has no `agents`, since its names are theirs.
    """
    about = record.about
    agents = about.get("agents", record.names if "deal" in about else None)
    spell = Spell(seat, 0, _text_at(agents, seat), _text_at(about.get("fingerprints"), seat))
    takeovers = about.get("takeovers")
    for takeover in takeovers if isinstance(takeovers, list) else ():
        match takeover:
            case {"seat": taken, "from_action": int(first), "agent": agent}:
                if taken == seat and first <= action:
                    spell = Spell(seat, first, _text(agent), _text(takeover.get("fingerprint")))
    return spell


def asker(record: GameRecord, seat: int, action: int) -> str | None:
    """Return the agent that a record names for a seat at one of its actions, if it names any."""
    return spell_at(record, seat, action).agent


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _text_at(values: object, seat: int) -> str | None:
    return _text(values[seat]) if isinstance(values, list | tuple) and seat < len(values) else None
