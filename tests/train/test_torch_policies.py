import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from gofish_env import Batch, GoFishError, Rules
from gofish_train import FlatPolicy, SharedPolicy, make_network, make_vec_env, to_policy
from tests.policies import probabilities_of
from tests.variants import every_variant


def scrambled_model(kind, rules, **policy_keywords):
    """A model whose weights are far from their small first values, so that its logits differ."""
    envs = make_vec_env(rules, num_envs=2)
    model = MaskablePPO(kind, envs, policy_kwargs=policy_keywords, n_steps=32, seed=0, device="cpu")
    for parameter in model.policy.parameters():
        torch.nn.init.normal_(parameter, std=parameter.shape[-1] ** -0.5)
    return model


def mid_game(rules, games=64):
    batch, rng = Batch(rules, games, seed=0), np.random.default_rng(0)
    step = batch.observe()
    for _ in range(25):
        step = batch.step((step.action_mask * rng.uniform(1, 2, step.action_mask.shape)).argmax(1))
    return step.observation, step.action_mask


def probs(model, seen, masks=None):
    with torch.no_grad():
        return model.policy.get_distribution(torch.tensor(seen), masks).distribution.probs.numpy()


@every_variant
@pytest.mark.parametrize(
    ("kind", "architecture"),
    [
        (SharedPolicy, {"hidden": (40, 40, 40)}),
        (FlatPolicy, {"hidden": (50, 9), "activation": "tanh"}),
    ],
)
def test_a_policy_plays_without_pytorch_as_it_does_with(rules, kind, architecture):
    model, (seen, masks) = scrambled_model(kind, rules, **architecture), mid_game(rules)
    compiled = probabilities_of(to_policy(model, sample=True), rules, seen, masks)
    np.testing.assert_allclose(compiled, probs(model, seen, masks), atol=1e-5)


@every_variant
def test_the_shared_network_finds_the_legal_asks_with_no_mask(rules):
    seen, masks = mid_game(rules)
    assert np.array_equal(probs(scrambled_model(SharedPolicy, rules), seen) > 0, masks)


def test_permuting_the_ranks_permutes_the_output():
    rules, order = Rules(players=3), np.random.default_rng(0).permutation(13)
    model, (seen, _) = scrambled_model(SharedPolicy, rules), mid_game(rules)
    blocks = model.policy.layout.split(seen).values()
    moved = [block[..., order] if block.shape[-1] == 13 else block for block in blocks]
    permuted = np.concatenate([block.reshape(len(seen), -1) for block in moved], axis=1)
    before, after = (probs(model, one).reshape(-1, 2, 13) for one in (seen, permuted))
    np.testing.assert_allclose(after, before[..., order], atol=1e-6)
    assert not np.allclose(after, before, atol=1e-3)


def test_sampling_follows_the_probabilities_and_reports_them():
    model, (seen, masks) = scrambled_model(FlatPolicy, Rules()), mid_game(Rules(), 1)
    expected, many = probs(model, seen, masks)[0], torch.tensor(seen).expand(40_000, -1)
    with torch.no_grad():
        actions, _, logs = model.policy(many, action_masks=masks.repeat(40_000, axis=0))
        _, again, entropy = model.policy.evaluate_actions(
            many[:1], actions[:1], torch.tensor(masks)
        )
    np.testing.assert_allclose(np.bincount(actions, minlength=13) / 40_000, expected, atol=0.01)
    np.testing.assert_allclose(logs.exp(), expected[actions], rtol=1e-4)
    assert masks[0, actions].all()
    assert again.item() == pytest.approx(logs[0].item(), abs=1e-5)
    legal = expected[expected > 0]
    assert entropy.item() == pytest.approx(-(legal * np.log(legal)).sum(), abs=1e-5)


def test_the_shared_networks_gradients_are_those_of_its_output():
    seen, masks = mid_game(Rules(players=3), 8)
    layout, legal = Batch(Rules(players=3), 1).layout, torch.tensor(masks == 1)
    torch.manual_seed(0)
    net = make_network("shared", layout, hidden=(8, 8, 8))
    torch.nn.init.normal_(net.layers[-1].weight)

    def total():
        logits, values = net(torch.tensor(seen), legal)
        return logits[legal].square().mean() + values.sum()

    total().backward()
    for name, parameter in net.named_parameters():
        slope, size = parameter.grad, parameter.grad.norm().item()
        with torch.no_grad():
            parameter += 1e-3 * slope / size
            above = total().item()
            parameter -= 2e-3 * slope / size
            below = total().item()
            parameter += 1e-3 * slope / size
        assert (above - below) / 2e-3 == pytest.approx(size, rel=0.05), name


def test_a_mask_that_allows_nothing_is_refused():
    model, (seen, masks) = scrambled_model(FlatPolicy, Rules()), mid_game(Rules(), 2)
    masks[1] = 0
    with pytest.raises(GoFishError, match="allows no action"):
        model.predict(seen, action_masks=masks)


def test_a_model_survives_stable_baselines_own_save_and_load(tmp_path):
    model, (seen, masks) = scrambled_model(SharedPolicy, Rules()), mid_game(Rules())
    model.learn(64).save(tmp_path / "model.zip")
    loaded = MaskablePPO.load(tmp_path / "model.zip", device="cpu")
    assert np.array_equal(probs(loaded, seen, masks), probs(model, seen, masks))


def test_a_model_that_would_play_differently_is_not_converted():
    envs = make_vec_env(num_envs=2)
    with pytest.raises(GoFishError, match=r"load its \.zip"):
        to_policy(MaskablePPO("MlpPolicy", envs))
    normalised = MaskablePPO(FlatPolicy, VecNormalize(envs))
    with pytest.raises(GoFishError, match="VecNormalize"):
        to_policy(normalised)
