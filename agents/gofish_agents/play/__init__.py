"""Seating agents at games.

`seating` is the compiled loop, which plays bots and our own networks. `SeatedAgent` asks every
other agent, and carries its state for each seat of each game. `SeatedGames` joins the two for games
that we step, and `Seat` for games that the caller steps.
"""
