"""The game alone: cards, state, the engine, and what the whole table knows."""
