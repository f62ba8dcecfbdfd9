"""The passes of fully connected networks on a CPU, by our kernels."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from forgetscope.models.costs import aside
from forgetscope.models.network import COSINE_SCALE
from forgetscope.models.stacked.kernels import mlp
from forgetscope.models.stacked.kernels.compiling import Array, one_thread_a_product
from forgetscope.models.stacked.kernels.sparse import sparse_product
from forgetscope.models.stacked.networks import MLP, StackedNetwork
from forgetscope.models.stacked.optimizer import StackOptimizer
from forgetscope.models.stacked.passes import Passes
from forgetscope.models.stacked.sparse import SAMPLED_IMAGES, is_sparse
from forgetscope.models.table import Step, Table
from forgetscope.runtime.streams import Stream
from forgetscope.runtime.threads import side_by_side

MOST_SPARSE_VALUES, MOST_SPARSE_WIDTH = 2**28, 2**16  # of a table that is copied in sparse form
MOST_SPARSE_UNITS = 1024  # each of whose vectors has its own instructions
NOT_SPARSE = np.empty(0, np.int64), np.empty(0, np.uint16), np.empty(0, np.uint8)


def passes_for(
    network: StackedNetwork, table: Table, weights: Tensor, sources: Tensor | None
) -> Passes:
    has_kernels = isinstance(network, MLP) and weights.is_cpu
    has_kernels &= table.on_host.dtype in (np.uint8, np.float32)
    return (CompiledPasses if has_kernels else Passes)(network, table, weights, sources)


class CompiledPasses(Passes):
    def __init__(
        self, network: StackedNetwork, table: Table, weights: Tensor, sources: Tensor | None
    ) -> None:
        super().__init__(network, table, weights, sources)
        one_thread_a_product()
        hidden = [layer.shape[0] for layer in network.architecture.dense]
        self._widths = np.array([table.width, *hidden, network.units_in(weights.shape[1])])
        may_skip = hidden and hidden[0] <= MOST_SPARSE_UNITS and sources is None
        self._lit = _sparse_form(table) if may_skip else NOT_SPARSE
        width = 1 if self._lit is NOT_SPARSE else hidden[0]
        self._product = sparse_product(width, weights.numpy().dtype)

    def begin(self, examples: Tensor) -> None:
        (models, _, places, _), weights = examples.shape, self.weights.numpy()
        table = self.table.on_host.view()
        table.flags.writeable = False  # as one in a file is, so that one kernel serves both
        sources = np.empty((0, 0, 0), np.int64) if self.sources is None else self.sources.numpy()
        hidden = np.empty((models, places * (self._widths[1:-1] + 1).sum()), weights.dtype)
        stack = table, *self._lit, sources, examples.numpy(), self._widths, weights, hidden
        scale = float(COSINE_SCALE * self.network.has_cosine_head)
        self._given = mlp.Stack._make([*stack, scale]), self._product

    def forward(self, step: Step, dropout: Sequence[Stream]) -> Tensor:
        models, size = (span.stop - span.start for span in (step.models, step.places))
        outputs = self.weights.new_empty(models, self._widths[-1], size)
        _in_shares(step, lambda at, own: mlp.forward(*self._given, at, outputs.numpy()[own]))
        return outputs.mT.contiguous()

    def backward(self, step: Step, at_outputs: Tensor, into: Tensor, add: bool = False) -> None:
        given, rest = at_outputs.mT.contiguous().numpy(), (into.numpy(), add)
        _in_shares(step, lambda at, own: mlp.backward(*self._given, at, given[own], *rest))

    def training(
        self, places: Tensor, heads: Sequence[range], optimizer: StackOptimizer
    ) -> Callable[[int, int, int], None]:
        """Return the function that takes a model's steps, from a first up to an end.

        They are on the mean cross-entropy, within any `heads` by task. Alone, a model stays in the
        cache. `places` has a start and a stop by model and step.
        """
        spans = np.array([(head.start, head.stop) for head in heads], np.int64).reshape(-1, 2)
        given = *self._given, *optimizer.compiled, spans, places.numpy()
        return lambda *where: mlp.train(*given, np.array(where))


def _in_shares(step: Step, work: Callable[[Array, slice], None]) -> None:
    """Give each thread some models: as a step's five numbers, and as a slice of this step's."""
    (models, number, places), threads = step, torch.get_num_threads()
    count = models.stop - models.start
    size = math.ceil(count / threads)

    def share(first: int) -> None:
        own = slice(first, min(first + size, count))
        span = models.start + own.start, models.start + own.stop
        work(np.array([*span, number, places.start, places.stop]), own)

    list(side_by_side(share, range(0, count, size), threads if size < count else 1))


@functools.lru_cache(maxsize=1)
@aside()
def _sparse_form(table: Table) -> tuple[Array, Array, Array]:
    """Return each row's start, the columns and the bytes, if the images are mostly black."""
    dense = table.on_host
    small = dense.size <= MOST_SPARSE_VALUES and table.width <= MOST_SPARSE_WIDTH
    if not (dense.dtype == np.uint8 and small and is_sparse(torch.tensor(dense[:SAMPLED_IMAGES]))):
        return NOT_SPARSE
    lit = dense != 0
    starts = np.concatenate([[0], lit.sum(axis=1).cumsum()])
    columns = np.broadcast_to(np.arange(table.width, dtype=np.uint16), dense.shape)[lit]
    return starts, columns, dense[lit]
