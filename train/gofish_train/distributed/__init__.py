"""This package lets several processes train one run together."""
