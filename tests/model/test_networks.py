"""The papers' equations, written out one sensor at a time, and what every network must keep to."""

import numpy as np
import pytest
import torch

from plantwatch.model.forecaster import NETWORKS
from plantwatch.model.mlad import ClusterDense, Layer
from plantwatch.model.settings import PARTS, ModelSettings

CLUSTERS = torch.tensor([[0, 1] * 5 + [0, 0], [0] * 9 + [-1] * 3])
WINDOW = 15


@pytest.fixture(autouse=True)
def _seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def build(model, **settings):
    torch.manual_seed(0)
    network = NETWORKS[model](ModelSettings(model=model, window=WINDOW, neighbours=3, width=8, **settings), CLUSTERS)
    for parameter in network.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter))
    network.fix_graph()
    return network.eval()


def dense(layer, x):
    return x @ layer.weight[0].numpy() + layer.bias[0, 0].numpy()


def norm(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


@pytest.mark.parametrize("model", NETWORKS)
def test_a_run_of_windows_gives_the_forecasts_of_each_window_alone(model):
    network, x = build(model), torch.randn(2, 2, 12, WINDOW + 5)
    alone = torch.cat([network(x[..., first : first + WINDOW]) for first in range(6)], -1)
    torch.testing.assert_close(network(x), alone, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("model", NETWORKS)
def test_a_forecast_sees_neither_the_padding_nor_other_partitions(model):
    network, x = build(model), torch.randn(2, 1, 12, WINDOW)
    changed = x.clone()
    changed[0], changed[1, :, 9:] = 5, 5
    torch.testing.assert_close(network(changed)[1, :, :9], network(x)[1, :, :9])
    torch.testing.assert_close(network.select(slice(1, 2))(x[1:]), network(x)[1:], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("model", "part"), [(m, part) for m in NETWORKS for part in PARTS[m] if part != "linear"])
def test_each_ablation_changes_the_forecast(model, part):
    x = torch.randn(2, 1, 12, WINDOW)
    assert not torch.allclose(build(model).train()(x), build(model, without=(part,)).train()(x), atol=1e-3)


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(ValueError, match="no part `mask`"):
        ModelSettings(without=("mask",))
    with pytest.raises(ValueError, match="at least 13"):
        ModelSettings(model="mlad", window=12)


def test_egad_attends_over_its_kept_top_k_and_forecasts_through_a_transformer_output():
    network, x = build("egad"), torch.randn(2, 1, 12, WINDOW)
    v, h = network.embedding[0].numpy(), dense(network.encode, x[0, 0].numpy())
    cosine = [v[0] @ other / np.linalg.norm(v[0]) / np.linalg.norm(other) for other in v]
    hidden, *kept = sorted(range(1, 12), key=lambda j: -cosine[j])[:3]
    network.keep[0, 0, hidden] = -1
    network.fix_graph()

    ends = dense(network.attend_embedding, v) + dense(network.attend_feature, h)
    logits = np.array([ends[0, 0] + ends[j, 1] + network.edge_weight[0].item() * cosine[j] for j in [0, *kept]])
    weights = np.exp(np.where(logits > 0, logits, 0.2 * logits))
    o = norm(h[0] + dense(network.merge, weights @ h[[0, *kept]] / weights.sum()))
    o = norm(o + dense(network.contract, dense(network.expand, o).clip(0)))
    expected = dense(network.forecast, dense(network.hidden, v[0] * o).clip(0))
    assert network(x)[0, 0, 0].item() == pytest.approx(expected.item(), abs=1e-4)


def test_egad_keeps_an_edge_with_the_chance_of_its_odds():
    network = build("egad")
    network.keep.fill_(np.log(3))
    draws = torch.stack([network.sample_edges() for _ in range(50)]).round(decimals=5)
    assert draws.unique().tolist() == [0, 1]
    assert draws.diagonal(0, -2, -1).all()
    assert draws[..., ~torch.eye(12, dtype=torch.bool)].mean() == pytest.approx(0.75, abs=0.02)


def test_mlad_graph_is_directed_masked_by_cluster_and_top_k():
    network = build("mlad")
    network.projections.mul_(0.05)  # unsaturated, so that no two edges tie
    first, second = (np.tanh(3 * network.embeddings[0, i].numpy() @ network.projections[0, i].numpy()) for i in (0, 1))
    expected = np.eye(12)
    for i in range(12):
        mates = [j for j in range(12) if CLUSTERS[0, i] == CLUSTERS[0, j]]
        weights = {j: max(np.tanh(3 * (first[i] @ second[j] - second[i] @ first[j])), 0) for j in mates}
        for j in sorted(mates, key=weights.get)[-3:]:
            expected[i, j] += weights[j]
    np.testing.assert_allclose(network.adjacency()[0], expected / expected.sum(1, keepdims=True), atol=1e-5)


def test_mlad_propagation_mixes_in_beta_of_the_input_and_sums_the_hops():
    layer = Layer(1, 16)
    for mix, factor in zip(layer.mix, (1, 10, 100), strict=True):
        mix.weight.copy_(factor * torch.eye(16))
    encoded = torch.tensor([2.0, 4.0]).view(1, 2, 1, 1, 1).repeat(1, 1, 1, 1, 16)
    out = layer.propagate(encoded, torch.tensor([[[0.5, 0.5], [0.0, 1.0]]]))
    # With a beta of 0.1, the first sensor's hops are 2, 0.2 + 0.9 × 3 = 2.9 and 0.2 + 0.9 × 3.45 = 3.305.
    assert out[0, :, 0, 0, 0].tolist() == pytest.approx([2 + 29 + 330.5, 444])


def test_mlad_encoder_is_a_gated_convolution_with_four_kernel_lengths():
    layer, z = Layer(1, 16), torch.randn(1, 1, 1, 7, 16)
    weight = layer.convolve.weight[0].view(7, 16, 32)
    encoded, _ = layer(z, torch.ones(1, 1, 1))
    for channel, kernel in enumerate((2, 3, 6, 7)):
        filtered, gate = ((z[0, 0, 0, -kernel:] * weight[-kernel:, :, c]).sum() for c in (channel, 16 + channel))
        expected = torch.tanh(filtered / 2) * torch.sigmoid(gate)
        assert encoded.flatten()[channel].item() == pytest.approx(expected.item(), abs=1e-5)


def test_mlad_heads_are_shared_within_a_cluster_only():
    heads = ClusterDense(CLUSTERS[:1], 1, 1)
    heads.weight.copy_(torch.tensor([2.0, 5.0]).view(1, 2, 1, 1))
    assert heads(torch.ones(1, 12, 1, 1)).flatten().tolist() == [2, 5] * 5 + [2, 2]
