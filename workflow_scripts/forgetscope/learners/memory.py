"""The examples that a `Method` keeps, and how batches of them join each step."""

from collections.abc import Sequence

import torch
from torch import Tensor

from forgetscope.learners.examples import Examples, Lesson, joined
from forgetscope.runtime.streams import Stream

ANY = 2**62  # a remainder of a number below this is as good as uniform


class Memory:
    """At most `size` examples. A step draws a batch of each size in `draws`, with replacement."""

    keeps_outputs = False

    def __init__(self, size: int, draws: Sequence[int] = ()) -> None:
        if not isinstance(draws, Sequence):
            raise TypeError(f"draws is a list with the size of each batch, such as [{draws}]")
        if min([size + 1, *draws]) < 1:
            raise ValueError(f"a memory cannot hold {size} examples and draw {list(draws)}")
        self.size, self.draws = size, list(draws)
        self.examples = Examples()
        self._shares: dict[str, tuple[int, int]] = {}  # by task: its classes, and examples held

    def __len__(self) -> int:
        return len(self.examples)

    def keep(self, task: Lesson, examples: Examples | None = None) -> None:
        """Gives each task a share by its number of classes, and keeps the first of its examples.

        Those of this task are random ones, unless you give them.
        """
        parts, start = {}, 0
        for name, (classes, held) in self._shares.items():
            parts[name], start = (classes, self.examples[start : start + held]), start + held
        parts[task.name] = len(task.units), task.sample(self.size) if examples is None else examples
        total = sum(classes for classes, _ in parts.values())
        kept = {name: own[: self.size * classes // total] for name, (classes, own) in parts.items()}
        self._shares = {name: (parts[name][0], len(own)) for name, own in kept.items()}
        self.examples = joined(kept.values())

    def _is_live(self) -> bool:
        """Does it take part in the coming steps?"""
        return bool(self.draws and len(self))

    def _will_draw(self) -> list[int]:
        return self.draws if self._is_live() else []

    def _epoch(self, order: Tensor, batch: int, stream: Stream) -> tuple[Tensor, Tensor | None]:
        """What each step draws, and what is held at the end, if that changes.

        These and `order`, the epoch's examples, are places in the memory followed by the task.
        """
        steps = -(-len(order) // batch)
        return stream.at("draws").integers((steps, sum(self.draws)), ANY) % len(self), None


class Reservoir(Memory):
    """A uniform sample of all the examples so far (Vitter 1985), updated after every step.

    With `keeps_outputs`, an example's targets are its outputs in the step that stored it.
    """

    def __init__(self, size: int, draws: Sequence[int] = (), keeps_outputs: bool = False) -> None:
        super().__init__(size, draws)
        self.keeps_outputs, self._seen = keeps_outputs, 0

    def keep(self, task: Lesson, examples: Examples | None = None) -> None:
        raise TypeError("a Reservoir fills itself. To choose the examples, use a Memory")

    def _is_live(self) -> bool:
        return bool(self.size)

    def _epoch(self, order: Tensor, batch: int, stream: Stream) -> tuple[Tensor, Tensor | None]:
        """No step's result changes who enters, so the whole epoch is worked out beforehand."""
        count, seen = len(order), self._seen
        self._seen += count
        arrivals = torch.arange(count, device=order.device)
        lots = stream.at("lots").integers((count,), ANY) % (arrivals + seen + 1)
        slots = lots.where(arrivals + seen >= self.size, arrivals + seen).clamp_(max=self.size)
        entries = (slots * count + arrivals).sort().values

        def holders(slot: Tensor, before: Tensor | int) -> Tensor:
            last = torch.searchsorted(entries, slot * count + before) - 1
            entry = entries[last]
            return order[entry % count].where((last >= 0) & (entry // count == slot), slot)

        starts = arrivals[::batch, None]
        draws = stream.at("draws").integers((len(starts), sum(self.draws)), ANY)
        filled = torch.arange(min(self._seen, self.size), device=order.device)
        return holders(draws % (starts + seen).clamp(1, self.size), starts), holders(filled, count)
