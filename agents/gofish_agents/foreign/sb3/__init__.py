"""Stable-Baselines3 models and archives as agents."""
