"""Our networks without PyTorch: the shapes of their weights, and their compiled copies."""

from gofish_agents.neural.networks import CRITIC, NETWORKS, Network

__all__ = ["CRITIC", "NETWORKS", "Network"]
