"""The game in words: wording, prompts for language models, and reading their answers."""
