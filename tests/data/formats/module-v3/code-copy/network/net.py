import torch


class Net(torch.nn.Module):
    def __init__(self, layout, width):
        super().__init__()
        self.state_size = width
        self.smooth = torch.nn.Sequential(torch.nn.Conv1d(1, 1, 1), torch.nn.BatchNorm1d(1))
        self.cell = torch.nn.GRUCell(layout.size, width)
        self.head = torch.nn.Linear(width, layout.rules.num_actions)

    def forward(self, observations, masks, states):
        states = self.cell(self.smooth(observations[:, None])[:, 0], states)
        return self.head(states), states[:, 0], states
