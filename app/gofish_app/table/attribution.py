"""Who made each ask of a recorded game."""

from gofish_env import GameRecord


def asker(record: GameRecord, seat: int, action: int) -> str | None:
    """The agent that a record names for a seat at one of its actions, if it names any.

    `about` may hold anything, and an evaluation's has no `agents`, since its names are theirs.
    """
    agents = record.about.get("agents", record.names if "deal" in record.about else None)
    found = agents[seat] if isinstance(agents, list | tuple) and seat < len(agents) else None
    takeovers = record.about.get("takeovers")
    for takeover in takeovers if isinstance(takeovers, list) else ():
        match takeover:
            case {"seat": taken, "from_action": int(first), "agent": agent} if taken == seat:
                found = agent if first <= action else found
    return found if isinstance(found, str) else None
