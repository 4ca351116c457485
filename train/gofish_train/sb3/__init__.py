"""Our subclasses of Stable-Baselines3. All that uses its private parts is here."""
