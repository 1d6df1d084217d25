import pytest
import torch
from torch import nn

from lmexplainer.training.dropout import FastDropout, use_fast_dropout


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("p", [0.1, 0.2, 0.95])
def test_it_drops_a_share_p_and_scales_the_rest_as_torch_does(p, dtype):
    torch.manual_seed(0)
    values = torch.ones(1001, 333, dtype=dtype, requires_grad=True)  # no multiple of four
    dropped = FastDropout(p)(values.T).T
    assert dropped.dtype == dtype
    assert dropped.unique().tolist() == nn.Dropout(p)(values).unique().tolist()
    assert (dropped == 0).float().mean().item() == pytest.approx(p, abs=0.003)
    dropped.sum().backward()
    assert torch.equal(values.grad, dropped)


def test_masks_follow_torchs_seed_and_their_draws_are_independent():
    def two_masks(seed):
        torch.manual_seed(seed)
        return [FastDropout(0.5)(torch.ones(25_000, 4)) for _ in range(2)]

    assert all(map(torch.equal, two_masks(0), two_masks(0)))
    columns = torch.cat(two_masks(0) + two_masks(1), dim=1)  # a mask's row comes from one 64-bit number
    assert torch.allclose(columns.T.corrcoef(), torch.eye(16), atol=0.03)


def test_a_network_keeps_its_rates_and_its_mode():
    network = nn.Sequential(nn.Dropout(0.3), nn.Sequential(nn.Dropout(0.0))).eval()
    use_fast_dropout(network)
    assert [module.p for module in network.modules() if isinstance(module, FastDropout)] == [0.3, 0.0]
    values = torch.ones(100)
    assert torch.equal(network(values), values)
    assert network.train()(values).min() == 0
