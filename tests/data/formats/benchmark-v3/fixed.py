import numpy as np

from gofish_agents import FunctionAgent


def train(task, seed, budget, sign):
    task.make_env(hidden_hands=True)
    scores = sign * seed * np.arange(task.rules.num_actions)
    return FunctionAgent(lambda seen, masks: masks * scores)
