"""`gofish export`."""

from typing import Annotated

import typer

from gofish_app import options

_NEEDS = ("torch", "onnx", "onnxscript", "onnxruntime")


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish export runs/first first.onnx")
    app.command("export", epilog=examples)(export)


def export(
    agent: Annotated[str, typer.Argument(help="champion, a run's folder, or a policy file.")],
    out: Annotated[str, typer.Argument(metavar="OUT.onnx", help="The file to write.")],
    rules: options.RulesOption = None,
    players: options.PlayersOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Write a trained policy as an ONNX model, for one game and any batch size.

    The game is the one that it was trained for, unless --rules or --players says otherwise.
    """
    import importlib.util

    import gofish_agents
    from gofish_agents.loading import own_rules
    from gofish_app import output
    from gofish_env import GoFishError
    from gofish_env.errors import missing_extra
    from gofish_env.io import as_path

    if not all(map(importlib.util.find_spec, _NEEDS)):
        raise missing_extra("Exporting", "export")
    if as_path(out).suffix.lower() != ".onnx":
        raise GoFishError(f"the name of the file to write must end in .onnx, and {out} does not")
    output.check_outputs(out, overwrite=overwrite)
    player = gofish_agents.load(agent)
    game = options.chosen_rules(rules, players, own_rules(player) if rules is None else None)
    policy = gofish_agents.load(player, game)
    if type(policy) is not gofish_agents.Policy:
        raise GoFishError(
            f"{policy.name} is not one of our networks, so cannot be exported: name champion, "
            "a run's folder or a policy file"
        )
    from gofish_train.networks import exporting

    exporting.export(policy, game, out)
    layout = policy.layout(game)
    print(
        f"Wrote {out} for {game}: from {layout.name} [batch, {layout.size}] "
        f"to scores [batch, {game.num_actions}]."
    )
