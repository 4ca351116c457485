import pytest
import torch

from gofish_agents.neural.networks import Network
from gofish_env import Batch, Layout, Rules
from gofish_train.networks.actor_critic import ActorCritic
from gofish_train.networks.standardising import StandardisedActorCritic


@pytest.mark.parametrize("kind", ["shared", "flat"])
def test_its_weights_are_those_of_a_plain_network_that_does_the_same(kind):
    network, layout = Network(kind, (16, 16)), Layout(Rules(players=3))
    seen = torch.tensor(Batch(layout.rules, 16, seed=5).observe().observation)
    ours, plain, back = (
        StandardisedActorCritic(network, [layout]),
        ActorCritic(network, layout),
        StandardisedActorCritic(network, [layout]),
    )
    plain.load_weights(ours.weights())
    back.load_weights(plain.weights())
    torch.testing.assert_close(plain(seen, None), ours(seen, None))
    torch.testing.assert_close(back.state_dict(), ours.state_dict())
    assert not torch.allclose(plain.layers[0].weight, ours.layers[0].weight)
