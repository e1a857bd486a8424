"""Reading the inputs as often as asked, with checkpoints on the way."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import replace
from functools import partial
from pathlib import Path

from streamfaces.errors import StorageError
from streamfaces.fitting.budget import Budget
from streamfaces.fitting.checkpoint import Checkpoint, save_checkpoint
from streamfaces.fitting.inputs import Input
from streamfaces.fitting.partial_fit import PartialFit, Pass, first_guess
from streamfaces.fitting.rows import Counts
from streamfaces.subspace.linalg import in_row_order
from streamfaces.subspace.pca import refined
from streamfaces.system.log import log
from streamfaces.system.pool import Runner, on_threads
from streamfaces.system.progress import Progress

WORK_PER_CHECKPOINT = 40  # as a multiple of the time that writing the last one took


class PassRunner:
    def __init__(self, inputs: list[Input], rank: int, budget: Budget, state: Checkpoint, checkpoint: Path) -> None:
        self.state = state
        self._inputs, self._rank, self._budget, self._checkpoint = inputs, rank, budget, checkpoint
        self._saved, self._save_at = state, 0.0
        self._sampling = False  # while true, the reservoir is not fit to be saved

    def run(self, passes: int, runner: Runner | None, progress: Progress) -> PartialFit:
        try:
            while self.state.passes < passes:
                self._one_pass(runner, progress)
        except BaseException:
            self.keep()
            raise
        assert self.state.learned
        return self.state.learned

    def keep(self) -> None:
        """After a failure: saves what can be saved, and says how to go on."""
        if self.state is not self._saved and not self._sampling:
            with suppress(StorageError):
                self._save()
        if self._checkpoint.exists():
            log.info("The work so far is kept in %s. Repeat the command with --resume.", self._checkpoint)

    def _one_pass(self, runner: Runner | None, progress: Progress) -> None:
        learned, width = self.state.learned, self._inputs[0].row_maker.settings.features.load().width
        if learned and not learned.space:
            self.state = replace(self.state, passes=self.state.passes + 1)
            return
        space = (learned and learned.space) or first_guess(self._inputs, width, self._rank, self._budget)
        this = Pass(space, not learned, self._rank, self._budget)
        tasks = self._tasks(this)
        with closing(runner(tasks, this.merge) if runner else on_threads(tasks, self._budget.threads)) as partial_fits:
            for partial_fit in partial_fits:
                self._take_in(this, partial_fit)
                progress(partial_fit.counts.read)
                del partial_fit  # or its sample stays in memory until the next partition is done
        done = self.state.current
        if learned:
            done = replace(learned, space=in_row_order(refined(space, done.sums)) if done.sums else space)
        self.state = replace(
            self.state, passes=self.state.passes + 1, learned=done, current=PartialFit((0, 0), Counts())
        )

    def _take_in(self, this: Pass, partial_fit: PartialFit) -> None:
        self._sampling = True
        for sample in partial_fit.samples:
            self.state.reservoir.absorb(*sample)
        self._sampling = False
        self.state = replace(self.state, current=this.merge(self.state.current, replace(partial_fit, samples=())))
        if time.monotonic() >= self._save_at:
            self._save()

    def _tasks(self, this: Pass) -> Iterator[Callable[[], PartialFit]]:
        first, row = self.state.current.position
        for number, source in enumerate(self._inputs[first:], first):
            for partition in source.partitions(max(source.start, row if number == first else 0), self._budget):
                yield partial(this.summarise, number, partition, self.state.reservoir.max_key)

    def _save(self) -> None:
        began = time.monotonic()
        save_checkpoint(self._checkpoint, self.state)
        self._saved, self._save_at = self.state, began + WORK_PER_CHECKPOINT * (time.monotonic() - began)
