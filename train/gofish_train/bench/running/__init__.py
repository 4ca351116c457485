"""From a config to finished runs."""
