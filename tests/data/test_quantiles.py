"""Quantiles that are found over several passes equal those of the sorted numbers."""

import numpy as np
import pytest
from conftest import same

from regress.data import quantiles
from regress.data.passes import run_plan


@pytest.mark.parametrize("seed", range(12))
def test_quantiles_in_bounded_memory_are_exact(seed, monkeypatch):
    monkeypatch.setattr(quantiles, "MAX_COLLECTED", 5)
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(1, 400))
    values = [values, values.round(), 1 + values.round() * 2.0**-52, values * 1e300][seed % 4]
    blocks, probabilities = np.array_split(values, 5), [0, 0.1, 0.5, 0.77, 1]

    def serve(request):
        summaries = [request.summarise(block) for block in blocks]
        while len(summaries) > 1:
            summaries.append(request.merge(summaries.pop(), summaries.pop()))
        return summaries[0]

    streamed = run_plan(quantiles.quantiles(probabilities), serve)
    monkeypatch.undo()
    held = run_plan(quantiles.quantiles(probabilities), serve)
    assert list(streamed) == list(held)
    same(held, np.quantile(values, probabilities), rtol=1e-12)
