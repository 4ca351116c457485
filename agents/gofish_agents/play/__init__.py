"""Seating agents at compiled games."""
