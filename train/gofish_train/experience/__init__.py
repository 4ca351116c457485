"""This package plays the games that an algorithm learns from: their rules and opponents."""
