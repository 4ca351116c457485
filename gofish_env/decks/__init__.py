"""The decks that agree with a view, by the rules alone. `beliefs` and `search` build on them."""
