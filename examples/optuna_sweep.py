"""Tune a training config with Optuna, which stops poor trials early. Each is an ordinary run.

python examples/optuna_sweep.py --trials 12 --steps 1000000

It needs `pip install optuna`. The study is stored, so the same command adds trials to it.
"""

import argparse
from pathlib import Path

import optuna

from gofish_agents import evaluate
from gofish_train import Config, Progress, train

TUNING_SEED, REPORT_SEED = 1, 2
"""The best of many trials owes part of its lead to its deals, so it is reported on others."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--steps", type=int, default=1_000_000, help="for each trial")
    parser.add_argument("--games", type=int, default=20_000, help="to measure each trial")
    parser.add_argument("--out", type=Path, default=Path("runs/sweep"))
    args = parser.parse_args()

    def win_share(trial: optuna.Trial) -> float:
        config = Config(
            algorithm="ppo",
            opponents="memory",
            steps=args.steps,
            learning_rate=trial.suggest_float("learning_rate", 3e-4, 2e-2, log=True),
            entropy=trial.suggest_float("entropy", 1e-3, 0.1, log=True),
            gae_lambda=trial.suggest_float("gae_lambda", 0.5, 1),
            seed=trial.number,
            checkpoint_every=max(args.steps // 8, 1),
            curve_games=max(args.games // 10, 2),
            report_games=0,
        )

        def prune(now: Progress) -> None:
            if now.saved:
                trial.report(now.metrics["win_share/memory-v0"], now.steps)
                if trial.should_prune():
                    raise optuna.TrialPruned

        policy = train(config, args.out / f"trial-{trial.number}", progress=prune)
        return evaluate(policy, "memory", games=args.games, seed=TUNING_SEED).win_share

    args.out.mkdir(parents=True, exist_ok=True)
    journal = optuna.storages.journal.JournalFileBackend(str(args.out / "study.log"))
    study = optuna.create_study(
        study_name="sweep",
        storage=optuna.storages.JournalStorage(journal),
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        load_if_exists=True,
    )
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))  # not the first trials again
    study.optimize(win_share, n_trials=args.trials)
    best = args.out / f"trial-{study.best_trial.number}"
    print(study.best_params)
    print(evaluate(best, "memory", games=args.games, seed=REPORT_SEED))


if __name__ == "__main__":
    main()
