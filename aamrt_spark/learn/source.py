"""The rows of a fit, as learners see them: all of them, and a sample to draft on."""

from dataclasses import dataclass

from aamrt_spark.learn.blocks import Block, Resample
from aamrt_spark.learn.grower import Drafting, Grower, Limits
from aamrt_spark.learn.steps import Rows, RowsInMemory


@dataclass(frozen=True)
class Source:
    rows: Rows
    block: Block
    tolerance: float

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.rows, RowsInMemory)

    @property
    def sample(self) -> RowsInMemory:
        """Under the best scaling known so far."""
        return RowsInMemory(self.block, self.rows.criterion)

    def grower(
        self, limits: Limits, resample: Resample | None = None, with_examples: bool = False
    ) -> Grower:
        drafting = (
            None if self.is_in_memory else Drafting(self.block, self.tolerance, with_examples)
        )
        return Grower(self.rows, limits, drafting, resample)
