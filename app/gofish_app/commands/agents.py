"""`gofish agents`."""

import typer

from gofish_app import options

_OTHERS = {
    "runs/mine": "a training run's folder",
    "policy.safetensors": "a policy file; add :sample=true to draw its actions",
    "step-N.safetensors": "one of a run's checkpoints",
    "runs/mine/checkpoints/*": "all that match; one is drawn for each seat and game",
    "policy.onnx": "an ONNX model; settings: sample, observation",
    "model.zip": "a Stable-Baselines3 model; settings: sample, frames, normalize, trust",
    "hf://owner/repo/file": "any of those files, from the Hugging Face Hub",
    "file.py:Name": "your own class or object, with an act(view, rng) method",
    "package.module:Name": "the same, from an installed package",
}


def register(app: typer.Typer) -> None:
    """Add this command to `gofish`."""
    examples = options.examples("gofish agents")
    app.command("agents", epilog=examples)(agents)


def agents(as_json: options.JsonOption = False) -> None:
    """List the built-in agents with their settings, and the other ways to name one."""
    import inspect

    from gofish_agents.loading import BUILT_IN, LEVELS
    from gofish_app import output

    levels = {level: BUILT_IN.full_name(name) for level, name in LEVELS.items()}
    built_in = dict(zip(BUILT_IN.short_names(), BUILT_IN.values(), strict=True))
    settings = {
        name: {
            key: parameter.default
            for key, parameter in inspect.signature(built.make).parameters.items()
        }
        for name, built in built_in.items()
    }
    if as_json:
        entries = [
            {
                "name": name,
                "full_name": BUILT_IN.full_name(name),
                "summary": built.summary,
                "settings": settings[name],
            }
            for name, built in built_in.items()
        ]
        output.print_json(
            {"format": "gofish-agents", "version": 1, "agents": entries, "levels": levels}
        )
        return
    print("Built in. A name with no version means the newest:")
    for name, built in built_in.items():
        version = "" if name in BUILT_IN else f" ({BUILT_IN.full_name(name)})"
        print(f"  {name:17}{built.summary}{version}")
        if listed := [key if v is None else f"{key}={v}" for key, v in settings[name].items()]:
            print(f"  {'':17}settings: {', '.join(listed)}")
    print("\nLevels:")
    for level, name in levels.items():
        print(f"  {level:17}{name}")
    print("\nSettings follow a colon, as in memory:recall=0.7. These are agents too:")
    for name, summary in _OTHERS.items():
        print(f"  {name:25}{summary}")
