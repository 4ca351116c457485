"""One game of four random players, through the PettingZoo API."""

import gofish_env

env = gofish_env.env(players=4, render_mode="ansi", render_view="omniscient")
env.reset(seed=0)
for seed, agent in enumerate(env.agents):
    env.action_space(agent).seed(seed)

returns = dict.fromkeys(env.agents, 0.0)
for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    returns[agent] += reward  # all that the agent has earned since its last ask
    if terminated or truncated:
        env.step(None)
    else:
        env.step(env.action_space(agent).sample(observation["action_mask"]))

print(env.render())
print(returns)
env.close()
