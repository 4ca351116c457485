"""The sections of a training config: its league, and the further rules that it trains under."""

from typing import Annotated, Any

import pydantic

from gofish_env import GoFishError, Rules
from gofish_env.io import as_count, as_number, prefix_errors
from gofish_train.config import values
from gofish_train.config.settings import Settings, checked, kept

MAX_STEPS = 10**12
STYLES_AT_ONCE = 8
RANDOM = "random"
"""In place of rules: draw them afresh, from all that `Rules` allows."""

Fraction = Annotated[float, checked(as_number, 0, 1)]
Weight = Annotated[float, checked(as_number, 0, 100)]
Steps = Annotated[int, checked(as_count, 1, MAX_STEPS)]
TableSizes = Annotated[tuple[int, ...], checked(values.as_counts, 2, 6)]


class LeagueConfig(Settings):
    """Self-play. The config's `opponents` join the league, and get the games that are left."""

    current_share: Fraction = 0.3
    """The share of games against the policy as it is now."""
    snapshot_share: Fraction = 0.3
    """The share of games against its past selves, which follow the config's `sample`."""
    style_share: Fraction = 0.0
    """The share of games against scripted styles, which are drawn afresh for every rollout."""
    exploiter_share: Fraction = 0.0
    """The share of games against a second network, which trains against the policy alone."""
    snapshot_every: Steps = 1_000_000
    """Steps between snapshots."""
    snapshots: Annotated[int, checked(as_count, 1, 200)] = 12
    """How many snapshots to keep. The one that the policy beats most easily goes first."""
    focus: Annotated[float, checked(as_number, 0, 10)] = 2.0
    """An opponent's weight is multiplied by the odds of losing to it, to this power."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> "LeagueConfig":
        if self.shares > 1 + 1e-9:
            given = [key for key, value in self if key.endswith("_share") and value]
            raise GoFishError(f"league: {' and '.join(given)} add up to more than 1")
        return self

    @property
    def shares(self) -> float:
        return self.current_share + self.snapshot_share + self.style_share + self.exploiter_share

    @property
    def members(self) -> int:
        """The most agents that it adds to the opponents."""
        styles = STYLES_AT_ONCE if self.style_share else 0
        return 1 + self.snapshots + styles + bool(self.exploiter_share)


OptionalLeague = Annotated[LeagueConfig | None, checked(values.as_optional_table)]


def _as_rules(value: Any) -> Rules | str:
    is_random = isinstance(value, str) and value.strip().lower() == RANDOM
    return RANDOM if is_random else values.as_rules_setting(value)


def _stored(rules: Rules | str) -> Any:
    return rules if isinstance(rules, str) else values.rules_settings(rules)


class RulesetConfig(Settings):
    """One section [[rulesets]]: further rules that a run trains under."""

    rules: Annotated[
        Rules | str, pydantic.PlainValidator(_as_rules), pydantic.PlainSerializer(_stored)
    ]
    """A preset, a file, a table of options, or `random`."""
    share: Annotated[float, checked(as_number, 1e-4, 1)]
    """The share of the rollouts that are played under these rules."""
    fixed: Annotated[dict[str, Any] | None, checked(values.as_optional_changes)] = None
    """With `random`, the options that every draw has, such as `{ must_hold = false }`."""
    table_sizes: TableSizes = ()
    """The numbers of players to train at, in place of the rules'."""
    opponents: Annotated[dict[str, float] | None, kept(values.as_opponents)] = None
    """Its own opponents. If it names none, it has the config's opponents and league."""
    league: OptionalLeague = None
    """Its own league, which needs opponents of its own."""
    reward: Annotated[dict[str, float] | None, checked(values.as_optional_reward_weights)] = None
    """Its own weights of `win` and `books`."""
    entropy: Weight | None = None
    """Its own first weight of the entropy bonus."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> "RulesetConfig":
        if self.league and not self.opponents:
            raise GoFishError("one with a league of its own needs opponents of its own")
        if self.fixed:
            with prefix_errors("fixed"):
                self._check_fixed(self.fixed)
        return self

    def _check_fixed(self, fixed: dict[str, Any]) -> None:
        if self.rules != RANDOM:
            raise GoFishError(f"it needs rules = {RANDOM!r}. Put these options under rules")
        if "players" in fixed:
            raise GoFishError("give the number of players as table_sizes")
        Rules(min(self.table_sizes, default=2)).replace(**fixed)

    def changes(self) -> dict[str, Any]:
        """Return the settings that make the run's config into this ruleset's."""
        whom = {"opponents": self.opponents, "league": self.league} if self.opponents else {}
        rules = Rules() if self.rules == RANDOM else self.rules
        learning = self.model_dump(include={"reward", "entropy"}, exclude_none=True)
        return {**whom, **learning, "rules": rules, "table_sizes": self.table_sizes}


def as_rulesets(name: str, value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) > values.MAX_VARIANTS:
        raise GoFishError(
            f"{name} must be at most {values.MAX_VARIANTS} sections that each start [[{name}]]"
        )
    return value
