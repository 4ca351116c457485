"""The algorithms that a user's is compared with."""
