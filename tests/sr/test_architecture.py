from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from automl_gym.sr import CELLS, Architecture, Cell, Space

architectures = st.lists(st.sampled_from(CELLS), min_size=1, max_size=4).map(lambda cells: Architecture(tuple(cells)))


def test_the_published_models_costs():
    c, d = Architecture.parse("MoreMNAS-C"), Architecture.parse(" moremnas-d\n")
    assert (c.parameters, round(c.mult_adds / 1e9, 3)) == (25_001, 5.544)
    assert (d.parameters, round(d.mult_adds / 1e9, 1)) == (663_993, 152.4)


def test_a_skip_over_nothing_has_one_spelling():
    assert (len(CELLS), len(set(CELLS))) == (192, 168)
    assert str(Architecture.parse("conv-f16-k3-b1-skip\tinv-f16-k3-b1-skip")) == "conv-f16-k3-b1 inv-f16-k3-b1-skip"


@given(architectures, st.sampled_from([2, 3, 4]))
def test_counts_are_those_of_the_built_network(architecture, scale):
    assert Architecture.parse(str(architecture)) == architecture
    network = architecture.build(scale=scale)
    with FlopCounterMode(display=False) as counter:
        output = network(torch.zeros(1, 1, 3, 5))
    assert output.shape == (1, 1, 3 * scale, 5 * scale)
    mult_adds = counter.get_total_flops() // 2 * 1280 * 720 // output.numel()
    assert architecture.cost(scale) == (mult_adds, sum(p.numel() for p in network.parameters()))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "1 to 64 cells"),
        ("conv-f16-k1-b1 " * 65, "1 to 64 cells"),
        ("conv-f17-k1-b1", "filters must be one of 16, 32, 48, 64, not 17"),
        ("dense-f16-k1-b1", "kind must be one of"),
        ("conv-f16-k5-b1", "kernel must be"),
        ("conv-f16-k1", "not a cell"),
        ("MoreMNAS-E", "known by name: MoreMNAS-C"),
    ],
)
def test_a_bad_spelling_is_explained(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        Architecture.parse(text)


def test_the_residual_form_starts_as_bicubic_and_adds_no_weights():
    architecture, luma = Architecture.parse("inv-f16-k1-b1"), torch.linspace(0, 1, 35).view(1, 1, 5, 7)
    residual = architecture.build(residual=True)
    assert residual.state_dict().keys() == architecture.build().state_dict().keys()
    torch.testing.assert_close(residual(luma), torch.nn.functional.interpolate(luma, scale_factor=2, mode="bicubic"))


@given(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4, unique=True), st.floats(0, 1), st.floats(0, 1))
def test_masks_allow_exactly_what_can_be_completed(choices, mult_adds_share, parameters_share):
    costs = {g: Architecture(tuple(choices[i] for i in g)).cost() for g in product(range(len(choices)), repeat=3)}
    columns = np.array(list(costs.values())).T
    limits = np.quantile(columns[0], mult_adds_share), np.quantile(columns[1], parameters_share)
    fitting = [genome for genome, cost in costs.items() if cost[0] <= limits[0] and cost[1] <= limits[1]]
    options = {"cells": 3, "choices": choices, "max_mult_adds": limits[0], "max_parameters": limits[1]}
    if not fitting:
        with pytest.raises(ValueError, match="no architecture"):
            Space(**options)
        return
    space = Space(**options)
    assert list(space.genomes()) == fitting
    assert [space.cost(genome) for genome in costs] == list(costs.values())
    for prefix in {genome[:length] for genome in costs for length in range(3)}:
        expected = [any(g[: len(prefix) + 1] == (*prefix, i) for g in fitting) for i in range(len(choices))]
        assert space.mask(prefix).tolist() == expected
    assert sorted(space.sample_new(len(fitting) + 1, fitting[:1], np.random.default_rng(0))) == fitting[1:]


def test_draws_under_a_tight_limit_match_rejection_sampling():
    space, random = Space(max_mult_adds=5.5e9), np.random.default_rng(0)
    drawn = np.array([space.sample(random) for _ in range(300)])
    uniform = random.choice(np.flatnonzero(space.distinct), (200_000, 7))
    assert space.fits(drawn).all()
    log_costs = np.log(space.next_costs(np.empty((1, 0), int))[0, :, 0])
    np.testing.assert_allclose(log_costs[drawn].mean(0), log_costs[uniform[space.fits(uniform)]].mean(0), atol=0.25)


def test_impossible_limits_name_the_cheapest():
    cheapest = Architecture((Cell.parse("group4-f16-k1-b1"),) * 7)
    with pytest.raises(ValueError, match=f"cheapest has {cheapest.mult_adds:,} mult-adds"):
        Space(max_parameters=cheapest.parameters - 1)
