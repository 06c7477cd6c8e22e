"""Repeats the pipeline with the values of x, or the seasons, as groups, if they share noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from kernstop.inference.arrays import Array
from kernstop.inference.batch import Batch
from kernstop.inference.dataset import Dataset
from kernstop.inference.null.model import NullFit, NullModel
from kernstop.inference.shared_noise import TiedColumn

if TYPE_CHECKING:
    from kernstop.inference.pipeline import Pipeline


@dataclass(eq=False)
class ClusteredPipelines:
    """The pipeline for each tied column of one x, which is built on first use."""

    input_data: Dataset
    null: NullModel
    tied_columns: Sequence[TiedColumn]  # on the rows of `null`
    build_pipeline: Callable[..., Pipeline]  # takes a dataset and `cluster_name`
    _pipelines: dict[TiedColumn, Pipeline] = field(default_factory=dict)

    def build_batches(self, null_fit: NullFit, y: Array) -> Iterator[Batch]:
        """For each tied column, yield the clustered batches of the responses with shared noise.

        `y` holds all responses, on the input rows.
        """
        for tied in self.tied_columns:
            indices = null_fit.response_indices[tied.detect_shared_noise(null_fit)]
            if len(indices):
                yield from self._get_pipeline(tied).build_selected_batches(y, indices)

    def select_band_pipeline(self, null_fit: NullFit) -> Pipeline | None:
        """Return the pipeline whose clusters one response's band needs, if it has shared noise."""
        for tied in self.tied_columns:
            # A band has one set of clusters, so groups that cross the values of x take precedence.
            if tied.contains_groups and tied.detect_shared_noise(null_fit)[0]:
                return self._get_pipeline(tied)
        return None

    def _get_pipeline(self, tied: TiedColumn) -> Pipeline:
        if tied not in self._pipelines:
            # Rows that the null model dropped keep label 0, and are dropped again.
            groups = np.zeros(self.input_data.n, np.intp)
            groups[self.null.select_rows(np.arange(len(groups)))] = tied.cells.value_indices
            data = replace(self.input_data, groups=groups)
            self._pipelines[tied] = self.build_pipeline(data, cluster_name=tied.name)
        return self._pipelines[tied]
