"""What the `gofish bench` command needs."""

from gofish_train.bench.reporting import tables
from gofish_train.bench.reporting.report import Report
from gofish_train.bench.running import executors, plan
from gofish_train.bench.running.config import BenchConfig
from gofish_train.bench.running.results import Folder
from gofish_train.bench.running.runner import Benchmark

__all__ = ["BenchConfig", "Benchmark", "Folder", "Report", "executors", "plan", "tables"]
