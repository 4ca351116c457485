"""The settings of a training run."""

import copy
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import pydantic
import tomli_w

from gofish_agents.loading import upgraded_name
from gofish_agents.neural import NETWORKS, Network
from gofish_agents.pool import MAX_POOL
from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief
from gofish_env.io import (
    StrPath,
    as_count,
    as_flag,
    as_number,
    clean_keys,
    prefix_errors,
)
from gofish_env.jit import MAX_THREADS
from gofish_env.observations import OBSERVATIONS
from gofish_train.config import memory, values
from gofish_train.config.algorithms import (
    ALGORITHMS,
    MASKABLE_PPO,
    SELF,
    check_settings_apply,
    check_trains_a_state,
    foreign_settings,
)
from gofish_train.config.assignments import assigned
from gofish_train.config.objects import stored_names
from gofish_train.config.rulesets import (
    RANDOM,
    Fraction,
    OptionalLeague,
    RulesetConfig,
    Steps,
    TableSizes,
    Weight,
    as_rulesets,
)
from gofish_train.config.settings import Settings, checked, kept
from gofish_train.config.values import Code

MAX_WORKERS = 1024


Size = Annotated[int, checked(as_count, 1, 2**24)]
Text = Annotated[str, checked(values.as_text)]
Keywords = Annotated[dict[str, Any], checked(values.as_keywords)]


class Config(Settings):
    """What `train` does. The defaults train two-player `classic` against scripted bots.

    Some defaults depend on `algorithm`, and a setting that does not apply to it is refused. Every
    name is kept in full, so `champion` becomes its newest version, such as `champion-v3`.

    Example:
        ```python
        config = Config(algorithm="ppo", rules={"players": 4}, opponents="expert", steps=500_000)
        longer = config.replace(steps=2_000_000)
        ```
    """

    model_config = pydantic.ConfigDict(validate_default=True, use_attribute_docstrings=True)

    VERSION: ClassVar[int] = 2
    """This release writes config files in this version of their format."""

    algorithm: Annotated[str | Code, checked(values.as_algorithm)] = MASKABLE_PPO
    """Stable-Baselines3's `maskable-ppo`, or our `ppo`, `mmd` or `nfsp`. Or a subclass of
    `Algorithm`, or its `file.py:Name`."""
    algorithm_settings: Keywords = pydantic.Field(default={})
    """The values for such a class's annotated attributes."""
    rules: values.RulesSetting = Rules()
    """A preset's name, a rules file, or a table of options."""
    table_sizes: TableSizes = ()
    """Numbers of players at which one shared network trains in turn, in place of the rules'."""
    variants: Annotated[tuple[dict[str, Any], ...], checked(values.as_variants)] = ()
    """Tables of changes to the rules, under each of which one shared network trains too. One that
    sets no `players` is played at every table size."""
    rulesets: Annotated[tuple[RulesetConfig, ...], checked(as_rulesets)] = ()
    """Further `rules`, or `random` ones, each with a `share` of the rollouts, and any
    `table_sizes`, `opponents` and `league` of its own. The config's rules get what is left."""
    observation: Annotated[str, checked(values.as_versioned, OBSERVATIONS)] = "summary"
    """What the network is shown of each position."""
    history_length: Annotated[int, checked(as_count, 0, 2**20)] = 0
    """Events in a `history` observation. 0 takes the environment's default."""
    reward: Annotated[dict[str, float] | str | Code, checked(values.as_reward)] = pydantic.Field(
        default={"win": 0.5, "books": 0.15}
    )
    """`win`, `books`, or a table of their weights. Or a function, or its `file.py:name`, which
    takes (before, actions, after, rewards) for a batch of moves, and returns what they earn.
    The rewards that it is given are those of `win`."""
    stall_cost: Weight = 0.0
    """What a move costs when the stall count is at its limit, and in proportion below that."""
    opponents: Annotated[dict[str, float], kept(values.as_opponents)] = pydantic.Field(
        default={"memory": 0.8, "random": 0.1, "counter": 0.1}
    )
    """An agent, a list, or a table of weights. One is drawn for each game, and fills the table.
    `self` gets its share of the environments, and there the learner plays every seat."""
    league: OptionalLeague = None
    """Add this table, even empty, for self-play. `true` and `false` will do too."""

    network: Annotated[str | Code, checked(values.as_network)] = "shared"
    """`shared`, `conditioned`, `flat`, `recurrent`, or `stateless`, which is `recurrent` with no
    memory. Or the class of a PyTorch module, or its `file.py:Name`."""
    network_settings: Keywords = pydantic.Field(default={})
    """The keywords that such a class gets, after the layout."""
    hidden: Annotated[tuple[int, ...], checked(values.as_counts, 1, 2**20)] = ()
    """The hidden layers' widths. By default those of `start_from`, or else the network's own."""
    activation: Text = "relu"
    """`relu`, or for the flat network `tanh`."""
    start_from: Annotated[str, kept(values.as_agent_name)] = ""
    """The weights that training starts from: a policy or its name, or a module's `state_dict`."""
    sample: Annotated[bool, checked(as_flag)] = False
    """Whether the finished policy samples its actions, or takes its best. Training samples."""

    steps: Steps = 6_000_000
    """The learner's moves, rounded up to whole rollouts."""
    num_envs: Size = 1024
    """How many games are played side by side."""
    rollout_steps: Size = 32
    """Moves in each environment between updates."""
    batch_size: Annotated[int, checked(as_count, 2, 2**24)] = 2048
    """Moves in each step of the optimiser."""
    epochs: Annotated[int, checked(as_count, 1, 1000)] = 1
    """How many times an update goes through its rollout."""
    learning_rate: Fraction = 3e-3
    """Adam's learning rate at the start."""
    final_learning_rate: Fraction = 0.0
    """The learning rate moves to this in a straight line."""
    entropy: Weight = 0.02
    """The weight of the entropy bonus."""
    final_entropy: Weight | None = None
    """If given, the weight moves to this in a straight line."""
    gamma: Fraction = 1.0
    """The discount from one of a seat's moves to its next."""
    gae_lambda: Fraction = 0.9
    """How far an advantage looks ahead: 0 is one move, and 1 is to the end."""
    clip_range: Fraction = 0.2
    """How far PPO lets a move's probability change, as a share of what it was."""
    value_weight: Weight = 0.5
    """The weight of the critic's squared error in the loss."""
    max_grad_norm: Annotated[float, checked(as_number, 1e-6, 1e6)] = 0.5
    """A longer gradient is scaled down to this length."""
    update_share: Annotated[float, checked(as_number, 0.01, 1)] = 0.3
    """The share of a rollout's moves that an epoch learns from, drawn by their advantages."""
    kl_weight: Weight = 0.05
    """The weight of the divergence from the policy that played the rollout."""
    average_decay: Fraction = 0.98
    """How much of the average of the weights is kept after each rollout."""
    anticipation: Annotated[float, checked(as_number, 0.001, 1)] = 0.1
    """The chance that a seat plays its best response for a game, and not its average policy."""
    exploration: Fraction = 0.06
    """The chance of a random move in a best response. It falls to 0 in a straight line."""
    replay_size: Steps = 250_000
    """How many of the latest moves the best response learns from, rounded up to whole rollouts."""
    reservoir_size: Size = 200_000
    """How many moves of all past best responses the average policy learns from."""

    seed: Annotated[int, checked(as_count, 0, 2**63 - 1)] = 0
    """It decides the deals, the first weights and every random choice."""
    device: Annotated[str, checked(values.as_device)] = "cpu"
    """`cpu`, `cuda`, `cuda:1`, `mps`, or `auto` for a GPU if there is one."""
    threads: Annotated[int, checked(as_count, 1, MAX_THREADS)] = 1
    """Each worker's, for PyTorch and for the environments."""
    workers: Annotated[int, checked(as_count, 1, MAX_WORKERS)] = 1
    """Processes that share the games and each batch. Every other number is a total over them."""
    checkpoint_every: Steps = 250_000
    """Steps between checkpoints, each of which is also a point on the learning curve."""
    keep_checkpoints: Annotated[int | str, checked(values.as_checkpoints_kept)] = 3
    """How many of the latest to keep, or `all`."""
    eval_opponents: Annotated[list[str], kept(values.as_agent_names)] = pydantic.Field(default=[])
    """Further agents to measure the policy against, on the curve and in the final results."""
    curve_games: Annotated[int, checked(as_count, 0, 10**9)] = 2000
    """Games against each opponent for each point. With 0, the curve shows training alone."""
    exact_points: Annotated[int, checked(as_count, 0, 10**6)] = 0
    """At how many checkpoints to find the exact exploitability, if the game is small enough."""
    report_games: Annotated[int, checked(as_count, 0, 10**9)] = 20_000
    """Games against each bot and opponent at the end, for `results.json`."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> "Config":
        self._check_algorithm()
        for key in ("num_envs", "batch_size", "reservoir_size"):
            if getattr(self, key) < self.workers:
                raise GoFishError(f"{key} must be at least workers, {self.workers}, which share it")
        self._check_opponents()
        if self.parts[0][0] <= 0:
            raise GoFishError(
                "rulesets: their shares must leave some rollouts for the config's rules"
            )
        if self.stall_cost and "stall" not in self.layouts[0].blocks:
            raise GoFishError(f"stall_cost needs the stall count, which {self.observation} lacks")
        self._check_memory(self._checked_network())
        if self.algorithm == MASKABLE_PPO and self.rollout_size % self.batch_size == 1:
            raise GoFishError(
                "num_envs × rollout_steps leaves a last batch of one step, which has no variance "
                "to normalise by: change one of them, or batch_size"
            )
        return self

    def _check_algorithm(self) -> None:
        """Apply our algorithm's defaults. A user's class is checked once it has been imported."""
        if self.has_own_algorithm:
            return
        algorithm = str(self.algorithm)
        if self.algorithm_settings:
            raise GoFishError(
                f"algorithm_settings is for an algorithm of your own: give {algorithm}'s settings "
                "beside it, at the top of the config"
            )
        if self.workers > 1 and algorithm == MASKABLE_PPO:
            raise GoFishError(
                f"algorithm {algorithm!r} trains in one process: for more workers, set algorithm "
                "to ppo, mmd or nfsp"
            )
        check_settings_apply(algorithm, self.model_fields_set)
        defaults = ALGORITHMS[algorithm].defaults
        for key in defaults.keys() - self.model_fields_set:
            vars(self)[key] = copy.copy(defaults[key])
        if self.final_entropy is None and "final_entropy" in defaults:  # TOML cannot store None
            vars(self)["final_entropy"] = self.entropy

    def _check_opponents(self) -> None:
        most = MAX_POOL - (self.league.members if self.league else 0)
        if sum(weight > 0 for name, weight in self.opponents.items() if name != SELF) > most:
            raise GoFishError(
                f"opponents may be at most {most:,}" + " in this league" * bool(self.league)
            )
        if self.self_share and self.algorithm == MASKABLE_PPO:
            raise GoFishError(
                f"opponents: {SELF!r} does not apply to algorithm {MASKABLE_PPO!r}, which has one "
                "seat: set algorithm to ppo, mmd or nfsp, or add a league"
            )
        if self.self_share < 1 and self.algorithm == "nfsp":
            raise GoFishError(f"opponents must be {SELF!r} alone for algorithm 'nfsp'")
        if self.self_share == 1 and self.league:
            raise GoFishError(f"league needs an agent beside {SELF!r} among the opponents")
        if self.league and self.league.exploiter_share and self.algorithm == MASKABLE_PPO:
            raise GoFishError("league: exploiter_share needs the algorithm ppo or mmd")
        if 0 < self.self_share < 1 and self.num_envs < 2:
            raise GoFishError(f"num_envs must be at least 2 to mix {SELF!r} with other opponents")

    def _checked_network(self) -> Network | None:
        """Ours, at any size. The user's is checked when it is made, since that runs its code."""
        if self.has_own_network:
            if self.hidden or self.activation != "relu":
                key = "hidden" if self.hidden else "activation"
                raise GoFishError(f"{key} is for our networks: give yours network_settings")
            network = None
        elif self.network_settings:
            raise GoFishError(
                f"network_settings is for a network of your own: give {self.network} hidden and "
                "activation"
            )
        else:
            network = Network(str(self.network), self.hidden or (1,), self.activation)
            if network.recurrent:
                check_trains_a_state(self.algorithm)
        if (self.rulesets or len(self.layouts) > 1) and not (network and network.shared):
            key = "rulesets" if self.rulesets else "variants" if self.variants else "table_sizes"
            raise GoFishError(f"{key} needs network='shared', which fits any table")
        return network

    def _check_memory(self, network: Network | None) -> None:
        largest = Layout(Rules(6, ask="card"), self.observation, self.history_length or None)
        layouts = [*self.layouts, largest] if self.has_random_rules else self.layouts
        memory.check_games_fit(layouts, network, self.num_envs, self.rollout_steps)
        if self.algorithm == "nfsp":
            memory.check_nfsp_memories_fit(layouts[0], self.replay_size, self.reservoir_size)

    @property
    def has_own_algorithm(self) -> bool:
        """Whether the algorithm is a class of the user's."""
        return self.algorithm not in ALGORITHMS

    @property
    def has_own_network(self) -> bool:
        """Whether the network is a module of the user's."""
        return not (isinstance(self.network, str) and self.network in NETWORKS)

    @property
    def self_share(self) -> float:
        """The share of the environments in which the learner plays every seat."""
        return self.opponents.get(SELF, 0) / sum(self.opponents.values())

    @property
    def self_play_games(self) -> int:
        """The number of those environments. Neither kind of opponent is left without any."""
        share = self.self_share
        least = 1 if share > 0 else 0
        most = self.num_envs if share == 1 else self.num_envs - 1
        return min(max(round(self.num_envs * share), least), most)

    @property
    def code(self) -> dict[str, str | Code]:
        """The user's own algorithm, network and reward, where it has them, by their settings."""
        is_own = {
            "algorithm": self.has_own_algorithm,
            "network": self.has_own_network,
            "reward": not isinstance(self.reward, dict),
        }
        return {key: getattr(self, key) for key in is_own if is_own[key]}

    @functools.cached_property
    def main_rules(self) -> list[Rules]:
        """The rules themselves, at each table size."""
        sizes = dict.fromkeys(self.table_sizes or [self.rules.players])
        return [self.rules.replace(players=size) for size in sizes]

    @property
    def has_random_rules(self) -> bool:
        """Whether any of `rulesets` draws its rules at random."""
        return any(one.rules == RANDOM for one in self.rulesets)

    @property
    def parts(self) -> list[tuple[float, Rules | str, "Config"]]:
        """The share, the rules and the config of each of `rulesets`, after those of this one."""
        rest = round(1 - sum(one.share for one in self.rulesets), 9)
        parts: list[tuple[float, Rules | str, Config]] = [(rest, self.rules, self)]
        alone: dict[str, Any] = (
            self.given() | {"rulesets": (), "variants": ()} if self.rulesets else {}
        )
        for number, one in enumerate(self.rulesets, 1):
            with prefix_errors(f"ruleset {number}"):
                parts.append((one.share, one.rules, Config(**alone | one.changes())))
        return parts

    @functools.cached_property
    def layouts(self) -> list[Layout]:
        """The observation under each set of rules that the config names."""
        named = (config for _, rules, config in self.parts if rules != RANDOM)
        return [*dict.fromkeys(layout for config in named for layout in config.own_layouts)]

    @functools.cached_property
    def own_layouts(self) -> list[Layout]:
        """The observation under each of `main_rules`, and then under each variant."""
        every = dict.fromkeys(self.main_rules)
        for changes in self.variants:
            with prefix_errors(f"variant {brief(changes)}"):
                every |= dict.fromkeys(rules.replace(**changes) for rules in self.main_rules)
        return [Layout(rules, self.observation, self.history_length or None) for rules in every]

    @property
    def rollout_size(self) -> int:
        """The number of moves between one update and the next."""
        return self.num_envs * self.rollout_steps

    @classmethod
    def from_file(cls, path: StrPath, /, **changes: Any) -> Self:
        """Read a TOML file, with any settings changed."""
        return super().from_file(path).replace(**changes)

    @classmethod
    def migrated(cls, settings: dict[str, Any], version: int) -> dict[str, Any]:
        """Return the settings with full names, because in version 1 a bare name means `v0`."""
        if version > 1:
            return settings
        full: dict[str, Any] = {}
        if "opponents" in settings:
            full["opponents"] = values.upgraded_opponents(settings["opponents"])
        if isinstance(settings.get("start_from"), str) and settings["start_from"].strip():
            full["start_from"] = upgraded_name(settings["start_from"])
        for key, registry in (("network", NETWORKS), ("observation", OBSERVATIONS)):
            if key in settings:
                full[key] = registry.upgraded(settings[key])
        return settings | full

    def replace(self, /, **changes: Any) -> Self:
        """Return a changed copy. Settings that were never given take a new algorithm's defaults."""
        return type(self)(**self.given() | clean_keys(changes))

    def given(self, defaults: bool = False) -> dict[str, Any]:
        """Return the keywords that make this config.

        Args:
            defaults: include the settings that were left out, as far as they apply.
        """
        keys = self._applying_settings() if defaults else {"rules", *self.model_fields_set}
        settings = {key: getattr(self, key) for key in keys}
        if settings.get("league"):
            settings["league"] = dict(settings["league"])
        return settings

    def _applying_settings(self) -> set[str]:
        if self.has_own_algorithm:
            return {*type(self).model_fields}
        foreign = {"algorithm_settings", *foreign_settings(str(self.algorithm))}
        return type(self).model_fields.keys() - foreign

    def with_assignments(self, assignments: Sequence[str]) -> "Config":
        """Apply `key=value` texts. A dot reaches into a table, as in `rules.players=4`."""
        settings = self.given()
        for assignment in assignments:
            settings |= assigned(assignment, settings, _defaults)
        return type(self)(**settings)

    def with_opponents_renamed(self, rename: Callable[[str, list[str]], list[str]]) -> Self:
        """Return a copy in which `rename(setting, names)` gives each list of opponents."""

        def renamed(setting: str, weights: dict[str, float] | None) -> dict[str, Any]:
            names = rename(setting, list(weights or ()))
            return {"opponents": weights and dict(zip(names, weights.values(), strict=True))}

        changes = renamed("opponents", self.opponents)
        changes["eval_opponents"] = rename("eval_opponents", self.eval_opponents)
        changes["rulesets"] = tuple(
            one.model_copy(update=renamed(f"ruleset {number}", one.opponents))
            for number, one in enumerate(self.rulesets, 1)
        )
        given = {key: one for key, one in changes.items() if key in self.model_fields_set}
        return self.model_copy(update=given)

    def to_table(self) -> dict[str, Any]:
        """Return every setting that applies and is not None, as TOML and JSON can hold it."""
        names = {key: values.name_of(one) for key, one in self.code.items()}
        names["start_from"] = stored_names([self.start_from])[0]
        plain = self.with_opponents_renamed(lambda _, agents: stored_names(agents))
        plain = plain.model_copy(update=names)
        keys = self._applying_settings() - {"rules"}
        settings = plain.model_dump(mode="json", include=keys, exclude_none=True)
        return settings | {"rules": values.rules_settings(self.rules)}

    def to_toml(self) -> str:
        """Return the text of a file that `from_file` reads as this config."""
        return tomli_w.dumps({"version": self.VERSION, **self.to_table()})

    def differences(self, other: "Config") -> Mapping[str, tuple[Any, Any]]:
        """Return both values of each setting that differs. The folder of a user's code does not."""
        ours = self.to_table()
        theirs = other.to_table()
        for key in self.code.keys() & other.code.keys():
            ours[key] = os.path.basename(ours[key])
            theirs[key] = os.path.basename(theirs[key])
        pairs = {key: (ours.get(key), theirs.get(key)) for key in ours | theirs}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


Config.document_settings()


def _defaults(algorithm: str) -> dict[str, Any]:
    return Config(algorithm=algorithm).to_table()
