"""Finding the class of a config's algorithm, and checking the config against that class."""

import math
from typing import Any

import pydantic
from torch import nn

from gofish_agents.user_code import wrap_user_errors
from gofish_env import GoFishError
from gofish_env.errors import brief, unknown
from gofish_env.io import prefix_errors
from gofish_train.algorithms.algorithm import Algorithm
from gofish_train.algorithms.mmd import MMD
from gofish_train.algorithms.nfsp import NFSP
from gofish_train.algorithms.ppo import PPO
from gofish_train.config.algorithms import MASKABLE_PPO, check_trains_a_state, foreign_settings
from gofish_train.config.training import Config
from gofish_train.config.values import imported
from gofish_train.networks.playing import state_size

_OURS: dict[str, type[Algorithm]] = {"mmd": MMD, "nfsp": NFSP, "ppo": PPO}


def algorithm_class(config: Config) -> type[Algorithm]:
    """Return the class that the config names. For a user's own, this runs their file."""
    if config.algorithm == MASKABLE_PPO:
        from gofish_train.sb3.maskable_ppo import MaskablePPO  # Stable-Baselines3 is slow to import

        return MaskablePPO
    if not config.has_own_algorithm:
        return _OURS[str(config.algorithm)]
    kind: Any = imported("algorithm", config.algorithm)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise GoFishError(
            f"algorithm must be a subclass of gofish_train.Algorithm or PPO, not {brief(kind)}"
        )
    if kind.update is Algorithm.update:
        raise GoFishError(f"algorithm {kind.__name__} must define update(self, rollout)")
    return kind


def completed(config: Config, kind: type[Algorithm]) -> Config:
    """Return the config with the defaults of a user's class, or refuse what does not suit it.

    A `Config` cannot do this itself, because reading one must not run any code. A class takes the
    settings and defaults of the nearest of our algorithms that it inherits from, or else PPO's.
    """
    if not config.has_own_algorithm:
        return config
    family = _family(kind)
    _check_hides_no_setting(kind, family)
    given = config.given()
    for key in foreign_settings(family) & given.keys():
        if given[key] == Config.model_fields[key].default:  # as in a config that a run stored
            del given[key]
    with prefix_errors(f"{kind.__name__} takes the settings of {family}"):
        base = Config(**{**kind.defaults, **given, "algorithm": family, "algorithm_settings": {}})
    settings = _checked_settings(kind, config.algorithm_settings)
    every = base.given(defaults=True)
    return Config(**every | {"algorithm": config.algorithm, "algorithm_settings": settings})


def check_network(config: Config, kind: type[Algorithm], network: nn.Module) -> None:
    """Refuse a network with a hidden state, if the algorithm cannot train one."""
    if state_size(network):
        check_trains_a_state(_family(kind) if config.has_own_algorithm else str(config.algorithm))


def _family(kind: type[Algorithm]) -> str:
    return next((name for name, ours in _OURS.items() if issubclass(kind, ours)), "ppo")


def _check_hides_no_setting(kind: type[Algorithm], family: str) -> None:
    """Refuse an attribute such as `clip_range`, which our code would pass over for the config's."""
    for name in sorted(Config.model_fields.keys() - foreign_settings(family)):
        own = getattr(kind, name, None)
        if own is not None and own is not getattr(Algorithm, name, None) and not callable(own):
            raise GoFishError(
                f"{kind.__name__}.{name} has the name of one of the config's settings. To change "
                f'that one\'s default, write defaults = {{"{name}": {brief(own)}}} in the class'
            )


def _checked_settings(kind: type[Algorithm], given: dict[str, Any]) -> dict[str, Any]:
    """Return the given settings as their annotated types, and the plain defaults of the rest."""
    with wrap_user_errors(f"cannot read the annotations of {kind.__name__}"):
        annotations = kind.settings()
    defaults = {name: getattr(kind, name) for name in annotations}
    settings = {name: value for name, value in defaults.items() if _is_plain(value)}
    with prefix_errors("algorithm_settings"):
        for name, value in given.items():
            if name not in annotations:
                raise unknown("setting", name, annotations)
            try:
                settings[name] = pydantic.TypeAdapter(annotations[name]).validate_python(value)
            except pydantic.ValidationError as faults:
                cause = faults.errors()[0]["msg"].lower()
                raise GoFishError(f"{name} is {brief(value)}, but the {cause}") from None
            except pydantic.PydanticSchemaGenerationError:
                raise GoFishError(f"{name} has a type that a config cannot hold") from None
    return settings


def _is_plain(value: object) -> bool:
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
