"""This package holds the public interface for algorithms, and our algorithms written on it."""
