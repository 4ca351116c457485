"""Self-play PPO on `Batch`: one network plays every seat, and learns from every move.

python examples/self_play_ppo.py --rules tiny --updates 150
"""

import argparse

import torch
from torch import nn

import gofish_agents
import gofish_env

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rules", default="tiny")
parser.add_argument("--players", type=int, default=2)
parser.add_argument("--updates", type=int, default=150)
parser.add_argument("--games", type=int, default=512, help="played at once")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
STEPS, MINIBATCHES, LEARNING_RATE, CLIP, ENTROPY = 32, 8, 4e-3, 0.2, 0.05

torch.manual_seed(args.seed)
reward = {"win": 1, "books": 0.1}
batch = gofish_env.Batch(args.rules, args.games, args.seed, players=args.players, reward=reward)
by_want = torch.as_tensor(batch.layout.by_want)
body = nn.Sequential(nn.Linear(by_want.shape[1], 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
actor, critic = nn.Linear(32, args.players - 1), nn.Linear(32, 1)
parameters = [*body.parameters(), *actor.parameters(), *critic.parameters()]
optimizer = torch.optim.Adam(parameters, LEARNING_RATE)


def network(observations, masks):
    """The log-probability of each action, and the value to the seat that acts."""
    rows = body(torch.as_tensor(observations)[:, by_want])  # the same weights for every want
    logits = actor(rows).transpose(1, 2).flatten(1).masked_fill(torch.as_tensor(masks) == 0, -1e8)
    return logits.log_softmax(dim=1), critic(rows.mean(dim=1)).squeeze(1)


step, rollout = batch.observe(), []
for update in range(args.updates):
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / args.updates)
    for _ in range(STEPS):
        with torch.no_grad():
            log_probs, value = network(step.observation, step.action_mask)
        action = torch.multinomial(log_probs.exp(), 1)
        chosen = (action, log_probs.gather(1, action).squeeze(1), value)
        # To mix in a bot, take its actions for some seats, and leave those moves out of `known`:
        # np.where(step.seat == 0, ours, gofish_agents.choose("memory", batch, rng))
        before, step = step, batch.step(action.squeeze(1).numpy())
        rollout.append((before.seat, step.rewards, step.terminated, *before[1:3], *chosen))
    columns = [torch.stack([*map(torch.as_tensor, one)]) for one in zip(*rollout, strict=True)]
    seats, rewards, terminated, seen, masks, actions, old_log_probs, values = columns

    # A move is credited with all that its own seat earns, up to that seat's next move. Those that
    # still wait for that begin the next rollout.
    found = gofish_env.seat_advantages(seats, values, rewards, terminated, gae_lambda=0.8)
    rollout = list(zip(*gofish_env.waiting_moves(*columns), strict=True))
    advantages, known = map(torch.as_tensor, found)
    moves = (seen, masks, actions, old_log_probs, advantages, values + advantages)
    moves = [column[known] for column in moves]

    for part in torch.randperm(int(known.sum())).chunk(MINIBATCHES):
        seen, masks, actions, old_log_probs, gains, targets = (one[part] for one in moves)
        log_probs, values = network(seen, masks)
        ratios = (log_probs.gather(1, actions).squeeze(1) - old_log_probs).exp()
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        objective = torch.min(ratios * gains, ratios.clamp(1 - CLIP, 1 + CLIP) * gains).mean()
        entropy = -(log_probs.exp() * log_probs).sum(dim=1).mean()
        loss = 0.5 * (values - targets).square().mean() - objective - ENTROPY * entropy
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 0.5)
        optimizer.step()


@torch.no_grad()
def self_play_ppo(observations, masks):
    return network(observations, masks)[0].numpy()


agent = gofish_agents.FunctionAgent(self_play_ppo, sample=True)
print(gofish_agents.evaluate(agent, vs="random", rules=batch.rules))
if batch.rules == gofish_env.Rules.preset("tiny"):  # small enough for an exact best response
    print(f"exploitability: {gofish_agents.exploitability(agent, 'tiny').exploitability:.4f}")
