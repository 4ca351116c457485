"""Other libraries' models as agents."""
