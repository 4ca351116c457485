"""Our networks as PyTorch modules, and their compiled copies."""

import copy

import numpy as np
import pytest
import torch

from gofish_agents import choose
from gofish_agents.neural import NETWORKS, critic, inference
from gofish_env import Batch, GoFishError, Layout, Rules
from gofish_train.networks import ILLEGAL, SharedNetwork, compiled_actor, make_network

THREE = Layout(Rules(players=3))
CARDS = Layout(Rules(players=4, ask="card", must_hold=False))
every_network = pytest.mark.parametrize("name", NETWORKS)
every_shared_network = pytest.mark.parametrize("name", [n for n in NETWORKS if n != "flat-v0"])


def scrambled(name, layout=THREE, hidden=(20, 20), **keywords):
    """A network whose weights are far from their small first values."""
    torch.manual_seed(0)
    net = make_network(name, layout, hidden, **keywords)
    for parameter in net.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    return net


def inputs_for(net):
    """Observations and masks in mid-game, and for a recurrent network states that are not blank."""
    batch = Batch(net.layout.rules, 9, seed=0, observation=net.layout.name)
    rng = np.random.default_rng(0)
    for _ in range(15):
        step = batch.step(choose("random", batch, rng))
    states = [torch.tensor(rng.random((9, net.state_size), np.float32))] if net.state_size else []
    return torch.tensor(step.observation), torch.tensor(step.action_mask == 1), *states


@every_shared_network
@pytest.mark.parametrize("layout", [THREE, CARDS], ids=["three", "cards"])
def test_the_compiled_copy_gives_what_the_module_gives(name, layout):
    net = scrambled(name, standardise_for=[THREE])
    net.layout = layout
    seen, masks, *states = inputs = inputs_for(net)
    before = states[0].numpy() if states else np.zeros((9, 0), np.float32)
    found = compiled_actor(net, threads=2)(seen.numpy(), masks.numpy(), before)
    for expected, ours in zip(net(*inputs), found, strict=False):
        np.testing.assert_allclose(ours, expected.detach(), rtol=1e-4, atol=1e-4)
    assert net.masks_itself
    assert np.array_equal(found[0] != ILLEGAL, masks)


def test_the_flat_critic_without_pytorch_gives_the_modules_values():
    net = scrambled("flat", hidden=(20, 7), activation="tanh")
    seen, masks = inputs_for(net)
    packed = inference.pack(net.network, THREE, net.weights())
    found = inference.run(THREE.rules, packed, seen.numpy(), np.zeros((9, 0)))
    values = critic.values(net.network, net.weights(), found.critic_inputs)
    for expected, ours in zip(net(seen, masks), (found.logits, values), strict=True):
        np.testing.assert_allclose(ours, expected.detach(), atol=1e-5)


def test_a_subclass_is_never_played_by_the_compiled_copy_of_its_parent():
    net = type("Changed", (SharedNetwork,), {})(scrambled("shared").network, THREE)
    assert compiled_actor(net) is None
    with pytest.raises(GoFishError, match="Changed may play otherwise"):
        net.to_policy()


@every_network
def test_a_standardised_network_saves_and_loads_the_weights_of_a_plain_one(name):
    ours = scrambled(name, standardise_for=[THREE])
    plain = make_network(name, THREE, (20, 20))
    back = torch.nn.Sequential(make_network(name, THREE, (20, 20), standardise_for=[THREE]))
    plain.load_state_dict(copy.deepcopy(ours).state_dict())
    back.load_state_dict(torch.nn.Sequential(plain).state_dict())
    inputs = inputs_for(ours)
    torch.testing.assert_close(plain(*inputs), ours(*inputs), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(list(back.parameters()), list(ours.parameters()))
    assert not torch.allclose(plain.layers[0].weight, ours.layers[0].weight)
    shapes = {name: tuple(one.shape) for name, one in ours.state_dict().items()}
    assert shapes == ours.network.shapes(THREE) | ours.network.critic_shapes(THREE)


@every_network
def test_a_head_on_the_features_trains_the_layers_below(name):
    net = scrambled(name)
    seen, masks, *states = inputs_for(net)
    features = net.features(seen, *states)
    assert features.shape == (9, net.feature_size)
    features.sum().backward()
    assert net.layers[0].weight.grad.any()
    if net.masks_itself:
        by_ask = net.ask_features(seen, *states)
        assert not by_ask[~masks].any()
        torch.testing.assert_close(by_ask.sum(dim=1) / masks.sum(dim=1, keepdim=True), features)


@pytest.mark.parametrize("name", ["shared", "recurrent", "stateless", "conditioned"])
def test_a_network_started_from_a_shared_one_plays_as_that_does(name):
    source = scrambled("shared")
    net = scrambled(name, standardise_for=[THREE])
    inputs = inputs_for(net)
    for start in (source.to_policy(), source.state_dict()):
        net.start_from(start)
        torch.testing.assert_close(net(*inputs)[:2], source(*inputs[:2]), rtol=1e-4, atol=1e-4)


def test_a_start_without_a_whole_critic_leaves_the_networks_own():
    net = make_network("shared", THREE, (20, 20))
    own = net.weights()
    given = scrambled("shared").weights()
    del given["value.1.bias"]
    net.start_from(given)
    for name, weights in net.weights().items():
        assert np.array_equal(weights, (own if name.startswith("value.") else given)[name])


def test_weights_and_layouts_that_do_not_fit_are_refused():
    net = scrambled("flat")
    with pytest.raises(GoFishError, match=r"layers\.0\.weight has shape"):
        net.start_from(scrambled("flat", hidden=(8, 20)).state_dict())
    with pytest.raises(GoFishError, match="summary-v0 with tanh"):
        net.start_from(scrambled("flat", activation="tanh").to_policy())
    with pytest.raises(GoFishError, match="do not fit"):
        net.layout = CARDS
    with pytest.raises(GoFishError, match="use the flat network for history-v0"):
        make_network("conditioned", Layout("classic", "history"))
