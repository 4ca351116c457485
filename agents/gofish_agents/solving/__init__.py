"""The whole tree of a small game, and exact best responses."""
