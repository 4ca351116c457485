"""Networks as PyTorch modules, and their export."""
