"""What the packages above need to name, import and seat agents."""

from gofish_agents.agent import label
from gofish_agents.loading import BUILT_IN, LEVELS, AgentLike, own_rules, pinned, split_names
from gofish_agents.policy_files import ONNX_POLICY_FILE
from gofish_agents.pool import MAX_POOL, Opponents, weighted_opponents
from gofish_agents.scoring import Masks, Observations, ScoringAgent, States
from gofish_agents.user_code import CODE_NAME, explaining, import_named

__all__ = [
    "BUILT_IN",
    "CODE_NAME",
    "LEVELS",
    "MAX_POOL",
    "ONNX_POLICY_FILE",
    "AgentLike",
    "Masks",
    "Observations",
    "Opponents",
    "ScoringAgent",
    "States",
    "explaining",
    "import_named",
    "label",
    "own_rules",
    "pinned",
    "split_names",
    "weighted_opponents",
]
