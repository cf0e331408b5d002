"""The value of each level of the absorbed effects, which is all that a prediction needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regress.arrays import Array
from regress.caching import cached_property
from regress.linalg.levels.graph import Link, about_first_levels, about_means, spanning_tree
from regress.linalg.levels.sums import ByLevel, for_each_row
from regress.linalg.levels.tables import by_size


@dataclass(frozen=True)
class LevelValues:
    # A first row for the fit itself. Then, for each relation among collinear columns, a row of
    # the effects that those columns add up to.
    values: ByLevel
    weights: ByLevel
    links: list[Link]
    hidden: ByLevel | None  # See `LevelSystem.hidden_redundancy`.

    @cached_property
    def about_first_levels(self) -> ByLevel:
        """As fixest reports them: the first effect holds the constant."""
        tree = spanning_tree(self.links, range(len(self.values)))
        return self._with_average(about_first_levels(self.values, tree))

    @cached_property
    def about_means(self) -> ByLevel:
        """The largest effect holds each component's mean, whichever level is named first."""
        return self._with_average(about_means(self.values, self._tree, self.weights))

    def undetermined(self, codes: list[Array]) -> Array:
        """Which of these combinations of levels no chain of training rows links."""
        return np.asarray(abs(for_each_row(self._null_vector, codes)) > 1e-6)

    def determines_mean(self, shares: ByLevel) -> bool:
        """Whether the fit determines the sum of the levels' values with these multipliers."""
        along_null = sum(float(own[:-1] @ each) for own, each in zip(self._null_vector, shares))
        return abs(along_null) <= 1e-6

    @cached_property
    def _null_vector(self) -> ByLevel:
        """Random values that add up to zero in every training row, and so in any that follows
        from those."""
        values = list(self.hidden or map(np.zeros_like, self.weights))
        random = np.random.default_rng(0)
        for link in self._tree:
            link.move(values, random.standard_normal(link.size))
        return self._with_average(values)

    @property
    def _tree(self) -> list[Link]:
        return spanning_tree(self.links, by_size(list(map(len, self.weights))))

    def _with_average(self, values: ByLevel) -> ByLevel:
        """A last entry, for a level that training never met."""
        return [
            np.concatenate([own, (own @ (each / each.sum()))[..., None]], axis=-1)
            for own, each in zip(values, self.weights)
        ]

    def record(self) -> dict[str, Any]:
        links = [list(link) for link in self.links]
        return {
            "values": self.values,
            "weights": self.weights,
            "links": links,
            "hidden": self.hidden,
        }

    @staticmethod
    def restore(record: dict[str, Any]) -> "LevelValues":
        return LevelValues(
            list(map(np.array, record["values"])),
            list(map(np.array, record["weights"])),
            [Link(a, b, np.array(of_a), np.array(of_b)) for a, b, of_a, of_b in record["links"]],
            record["hidden"] and list(map(np.array, record["hidden"])),
        )
