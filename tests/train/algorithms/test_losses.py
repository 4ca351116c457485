"""Each algorithm's loss, against a few lines written from its paper."""

import copy

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from gofish_train import Config, Learner

SIZES = {"num_envs": 16, "rollout_steps": 16, "batch_size": 256, "network": "flat", "hidden": 16}


def first_rollout(config):
    """A learner and its first rollout, from which it has not yet learnt."""
    learner, rollouts = Learner(config), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(learner.algorithm), "update", lambda _, one: rollouts.append(one))
        learner.improve()
    return learner.algorithm, rollouts[0]


def losses_of_an_update(algorithm, rollout):
    losses = []
    algorithm.descend = lambda loss, optimizer=None: losses.append(loss.item())
    algorithm.update(rollout)
    return losses


def disturb(network):
    with torch.no_grad():
        for weights in network.parameters():
            weights += 0.3 * torch.randn_like(weights)


def run(network, rollout, step, game):
    """The distribution over the legal actions at one move, their logits, and the value."""
    mask = torch.tensor(rollout.masks[step, game] == 1)
    with torch.no_grad():
        logits, values = network(torch.tensor(rollout.observations[step, game])[None], mask[None])
    legal = logits[0].masked_fill(~mask, -torch.inf)
    return Categorical(logits=legal), legal, values.item()


def transitions(rollout):
    """Each move, the reward until its seat moves again, and that step, or None at the end."""
    steps, games = rollout.seats.shape
    for game in range(games):
        for step in reversed(range(steps)):
            seat, reward = rollout.seats[step, game], 0.0
            for later in range(step, steps) if seat >= 0 else ():
                if later > step and rollout.seats[later, game] == seat:
                    yield step, game, reward, later
                    break
                reward += rollout.rewards[later, game, seat]
                if rollout.terminated[later, game]:
                    yield step, game, reward, None
                    break


def reference_ppo_loss(config, old, new, rollout, kl_weight):
    """Equations 7, 9, 11 and 12 of PPO's paper, plus the KL(new ‖ old) of MMD's equation 10."""
    advantages = {}
    for step, game, reward, later in transitions(rollout):
        ahead = 0 if later is None else run(old, rollout, later, game)[2]
        error = reward + config.gamma * ahead - run(old, rollout, step, game)[2]
        later_advantage = advantages.get((later, game), 0)
        advantages[step, game] = error + config.gamma * config.gae_lambda * later_advantage
    mean, spread = np.mean([*advantages.values()]), np.std([*advantages.values()])
    losses, clipped = [], 0
    for (step, game), advantage in advantages.items():
        before, _, old_value = run(old, rollout, step, game)
        now, _, value = run(new, rollout, step, game)
        action = torch.tensor(rollout.actions[step, game])
        ratio = (now.log_prob(action) - before.log_prob(action)).exp().item()
        bounded = np.clip(ratio, 1 - config.clip_range, 1 + config.clip_range)
        normalised = (advantage - mean) / spread
        gain = min(ratio * normalised, bounded * normalised)
        clipped += gain != ratio * normalised
        loss = -gain + config.value_weight * (value - (old_value + advantage)) ** 2
        losses.append(
            loss - config.entropy * now.entropy() + kl_weight * kl_divergence(now, before)
        )
    assert clipped > 10
    return np.mean(losses)


@pytest.mark.parametrize("clip_range", [0.05, 0.3])
@pytest.mark.parametrize(("algorithm", "kl_weight"), [("ppo", 0), ("mmd", 0.7)])
def test_the_loss_is_the_papers(algorithm, kl_weight, clip_range):
    config = Config(
        algorithm=algorithm,
        rules={"preset": "small", "players": 3},
        opponents=["self", "memory"],
        reward={"win": 1, "books": 0.3},
        update_share=1,
        clip_range=clip_range,
        gamma=0.9,
        gae_lambda=0.8,
        entropy=0.2,
        value_weight=0.4,
        **SIZES,
        **({"kl_weight": kl_weight} if kl_weight else {}),
    )
    ours, rollout = first_rollout(config)
    old = copy.deepcopy(ours.network)
    disturb(ours.network)
    expected = reference_ppo_loss(config, old, ours.network, rollout, kl_weight)
    assert losses_of_an_update(ours, rollout) == [pytest.approx(expected, rel=1e-3)]


def test_nfsps_losses_are_those_of_its_papers_algorithm_1():
    config = Config(algorithm="nfsp", rules="small", gamma=0.9, anticipation=0.5, **SIZES)
    nfsp, rollout = first_rollout(config)
    disturb(nfsp.q)
    disturb(nfsp.network)
    errors = []
    for step, game, reward, later in transitions(rollout):
        best = 0 if later is None else run(nfsp.q, rollout, later, game)[1].max()
        chosen = run(nfsp.q, rollout, step, game)[1][rollout.actions[step, game]]
        errors.append(reward + config.gamma * best - chosen)
    observations, masks, actions = drawn = nfsp.reservoir.sample(64, np.random.default_rng(0))
    nfsp.reservoir.sample = lambda *_: drawn
    logits = nfsp.network(torch.tensor(observations), None)[0]
    legal = logits.masked_fill(torch.tensor(masks == 0), -torch.inf)
    imitation = torch.nn.functional.cross_entropy(legal, torch.tensor(actions)).item()
    expected = [np.mean(np.square(errors)), imitation]
    assert losses_of_an_update(nfsp, rollout) == pytest.approx(expected, rel=1e-3)
