"""Running a plan's members to the end or to a deadline, and publishing them on the way."""

import logging
from collections.abc import Callable, Iterator

import numpy as np

from tcops.cycle.journal import Journal
from tcops.cycle.publication import Publication
from tcops.errors import TcopsError
from tcops.progress import Progress
from tcops.rollout import Batch
from tcops.sampler import draw_and_sign
from tcops.store.revisions import Revision, newest_revision
from tcops.times import label

log = logging.getLogger(__name__)
FIRST_RELEASE = 50
"""A larger ensemble publishes this many members as soon as they are done."""


class EnsembleRun:
    def __init__(
        self, publication: Publication, keep_control: Callable[[np.ndarray], None], reasons: list[str]
    ) -> None:
        """`reasons` are those for which the cycle is degraded already."""
        self._publication, self._keep_control, self._reasons = publication, keep_control, reasons
        self._station, self._plan = publication.station, publication.plan
        self._planned = set(range(self._plan.members + 1))
        run = self._station.work / "runs" / f"{publication.system}-{label(self._plan.analysis.time)}"
        self._journal = Journal(run, self._plan.name(publication.model))

    @property
    def _unfinished(self) -> set[int]:
        return self._planned - self._journal.done - set(self._journal.lost)

    def _batches(self) -> Iterator[Batch]:
        """The control runs in this process, for it feeds the library."""
        model, turns, todo = self._publication.model, self._station.turns, sorted(self._unfinished)
        rollout = self._plan.rollout(model, self._keep_control)
        own = [member for member in todo if member == 0 or not self._plan.settings.ray.workers]
        parts = [m for m in own if m <= FIRST_RELEASE], [m for m in own if m > FIRST_RELEASE]
        for batch in (batch for part in parts for batch in rollout.run(part)):
            yield batch
            turns.pause()
        while self._unfinished:
            model.release()
            yield from self._station.workers.run(
                self._plan, model, sorted(self._unfinished), lambda: turns.wanted
            )
            turns.pause()

    def run(self, report: Callable[[int, int], None], is_late: Callable[[], bool]) -> None:
        """However late it is, the control and one pair are finished."""
        total, todo = len(self._planned), len(self._unfinished)
        if todo < total:
            log.info("Resuming: %d of %d runs are done", total - todo, total)
        standing = newest_revision(self._station.store, self._publication.system, self._plan.analysis.time)
        release_due = not standing or standing.manifest["members"]["done"] < FIRST_RELEASE
        progress = Progress("Ensemble", todo)
        for batch in self._batches():
            self._journal.add(batch)
            progress.advance(len(batch.members))
            report(total - len(self._unfinished), total)
            following = min(self._unfinished, default=0)
            if following > 2 and is_late():
                break
            if following > FIRST_RELEASE and release_due:
                release_due = False
                self._release_first()

    def _release_first(self) -> None:
        members = sorted(member for member in self._journal.done if member <= FIRST_RELEASE)
        try:
            self._publication.publish(self._journal, members, FIRST_RELEASE, self._reasons)
        except (TcopsError, OSError) as error:
            log.warning("The first %d members could not be published: %s", FIRST_RELEASE, error)

    def publish(self) -> Revision:
        journal, settings, reasons = self._journal, self._plan.settings, self._reasons
        draw = {member: draw_and_sign(settings.ensemble.sampler, member)[0] for member in self._planned}
        # Half a ± pair would shift the ensemble's mean.
        open_draws = {draw[member] for member in self._unfinished}
        members = sorted(member for member in self._planned & journal.done if draw[member] not in open_draws)
        if not members:
            raise TcopsError(f"every member was lost to an error; the control's: {journal.lost.get(0)}")
        if open_draws:
            reasons = [
                *reasons,
                f"deadline: {len(set(members) - {0})} of {settings.members} members were finished",
            ]
        revision = self._publication.publish(journal, members, settings.members, reasons)
        if self._planned <= journal.done:
            journal.clear()
        return revision
