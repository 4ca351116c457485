"""The one description of a policy: what it reads, how it acts, and the rules that it trained under.

Policy files, checkpoints and ONNX metadata all store it as the same JSON.
"""

import dataclasses
import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from gofish_env import GoFishError, Layout, Rules
from gofish_env.errors import brief, unknown
from gofish_env.io import as_flag
from gofish_env.layouts import layout_for
from gofish_env.rules import rules_from_table


class UntrainedRulesWarning(UserWarning):
    """This warns that a policy is playing under rules that it was not trained for."""


@dataclasses.dataclass(frozen=True)
class Description:
    """A description holds all that is known of a policy but its network and its weights.

    Attributes:
        rules: the game that it trained on, or None if that is not recorded.
        observation: the full name of the observation that it reads, or None if not recorded.
        history_length: the number of events in a `history` observation.
        sample: whether it draws from the softmax of its scores, instead of taking the best.
        variants: any other rules that it trained under.
        any_rules: whether it also trained under rules drawn from all that there are.
        provenance: anything that JSON can hold about how it was made.
    """

    rules: Rules | None = None
    observation: str | None = None
    history_length: int | None = None
    sample: bool = False
    variants: tuple[Rules, ...] = ()
    any_rules: bool = False
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls,
        layout: Layout,
        sample: object = False,
        variants: Iterable[Rules] = (),
        any_rules: object = False,
        provenance: Mapping[str, Any] | None = None,
    ) -> "Description":
        """Describe a policy that trained on this layout."""
        return cls(
            layout.rules,
            layout.name,
            layout.history_length,
            as_flag("sample", sample),
            tuple(rules for rules in dict.fromkeys(variants) if rules != layout.rules),
            as_flag("any_rules", any_rules),
            dict(provenance or {}),
        )

    @classmethod
    def from_json(cls, table: Mapping[str, Any]) -> "Description":
        """Read a table in which every key is optional. Raises `GoFishError` for a bad value."""
        for key in sorted(table.keys() - cls.__dataclass_fields__):
            raise unknown("key", key, cls.__dataclass_fields__)
        rules = table.get("rules")
        observation = table.get("observation")
        length = table.get("history_length")
        if observation is not None or length is not None:
            layout = Layout(Rules(), "history" if observation is None else observation, length)
            observation = layout.name
            length = None if length is None else layout.history_length
        variants = table.get("variants", [])
        if not isinstance(variants, list):
            raise GoFishError(f"variants must be a list, not {brief(variants)}")
        provenance = table.get("provenance", {})
        return cls(
            None if rules is None else rules_from_table(rules),
            observation,
            length,
            as_flag("sample", table.get("sample", False)),
            tuple(map(rules_from_table, variants)),
            as_flag("any_rules", table.get("any_rules", False)),
            provenance if isinstance(provenance, dict) else {"note": provenance},
        )

    def to_json(self) -> dict[str, Any]:
        """Give the table that `from_json` reads."""
        table: dict[str, Any] = {
            "rules": self.rules and dataclasses.asdict(self.rules),
            "observation": self.observation,
            "history_length": self.history_length,
            "sample": self.sample,
            "provenance": json.loads(json.dumps(self.provenance)),
        }
        if self.variants:
            table["variants"] = [dataclasses.asdict(rules) for rules in self.variants]
        if self.any_rules:
            table["any_rules"] = True
        return table

    def layout(self) -> Layout:
        """Give the layout that the policy trained on. Raises `GoFishError` if none is recorded."""
        if self.rules is None or self.observation is None:
            raise GoFishError("the metadata does not give both its rules and its observation")
        return layout_for(self.rules, self.observation, self.history_length)[0]

    def covers(self, rules: Rules) -> bool:
        """Tell whether the policy trained under these rules, as far as is known."""
        trained = self._training_rules()
        return not trained or any(not _differences(one, rules) for one in trained)

    def check_fit(self, name: str, rules: Rules, any_table: bool = False) -> None:
        """Refuse rules that change the policy's inputs or outputs, and warn of other changes.

        Args:
            name: what messages call the policy.
            any_table: whether its network fits any number of players.
        """
        if self.covers(rules):
            return
        sizes = {"ask", "ranks", "suits"} if any_table else {"ask", "ranks", "suits", "players"}
        changes = min(
            (_differences(one, rules) for one in self._training_rules()),
            key=lambda found: (len(found.keys() & sizes), len(found)),
        )
        if misfits := [text for key, text in changes.items() if key in sizes]:
            raise GoFishError(
                f"{name} does not fit this game: it was trained with {', '.join(misfits)}. "
                "Play it under its own rules, or train a policy for these."
            )
        message = f"{name} was not trained for these rules, but for {', '.join(changes.values())}"
        warnings.warn(message, UntrainedRulesWarning, stacklevel=3)

    def _training_rules(self) -> tuple[Rules, ...]:
        """Give the rules to which the policy is held. With none, it may play any."""
        return () if self.rules is None or self.any_rules else (self.rules, *self.variants)


def _differences(trained: Rules, rules: Rules) -> dict[str, str]:
    """Give a phrase for each option in which a game differs from that of a policy's training."""
    return {
        key: f"{key}={value} (this game has {vars(rules)[key]})"
        for key, value in vars(trained).items()
        if value != vars(rules)[key]
        and (key != "hand_size" or trained.cards_each != rules.cards_each)
    }
