"""A transformer over the `history` observation's events.

gofish train configs/recurrent.toml --set network=examples/transformer.py:Transformer \
    --set observation=history --set history_length=16
"""

import torch
from torch import nn

from gofish_env import Layout


class Transformer(nn.Module):
    """Encodes the events without their ranks, and hands each to the wants that it names.

    One MLP then scores every want, from those and from its row of the summary. So no weight belongs
    to a rank, and what is learnt of one holds for all.
    """

    def __init__(self, layout, width=32, heads=2, depth=1):
        super().__init__()
        self.layout, rules = layout, layout.rules
        by_want = Layout(rules, "summary").by_want  # `history` begins with `summary`
        self.register_buffer("by_want", torch.tensor(by_want))
        length, columns = layout.shapes["events"]
        # An event is its kind, its seat and its target; then its wants; then two numbers more.
        self.parts = [columns - rules.width - 2, rules.width, 2]
        self.embed = nn.Linear(columns - rules.width, width)
        self.position = nn.Parameter(0.1 * torch.randn(length, width))
        layer = nn.TransformerEncoderLayer(
            width, heads, 2 * width, dropout=0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)
        self.summary = nn.Linear(by_want.shape[1], width)
        self.body = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.actor, self.critic = nn.Linear(width, rules.players - 1), nn.Linear(width, 1)

    def forward(self, observations, masks):
        who, wants, numbers = self.layout.split(observations)["events"].split(self.parts, dim=2)
        events = self.encoder(self.embed(torch.cat([who, numbers], dim=2)) + self.position)
        heard = wants.transpose(1, 2) @ events  # [batch, wants, width]
        rows = self.body(self.summary(4 * observations[:, self.by_want]) + heard / 4)
        # Actions are numbered by opponent, and then by want.
        return self.actor(rows).transpose(1, 2).flatten(1), self.critic(rows.mean(dim=1))[:, 0]
