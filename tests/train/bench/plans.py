from gofish_train.bench.running import plan as planning
from gofish_train.bench.running.config import BenchConfig


def plan(config, *functions):
    """The runs of a dict of settings, of a suite's name or of a file."""
    read = BenchConfig(**config) if isinstance(config, dict) else BenchConfig.named(str(config))[0]
    return planning.plan(planning.with_algorithms(read, functions, [], []))
