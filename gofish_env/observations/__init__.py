"""Observations, one file for each, written from one seat's knowledge."""
