"""What the large trained models share: graphs that are checked early, loaded late, and can be let go."""

from abc import abstractmethod
from pathlib import Path

from tcops.errors import InputError, UsageError
from tcops.grid import Grid, Snapshot
from tcops.model.base import Model
from tcops.model.runtime import Session
from tcops.settings import Settings

_FULL_SIZE = 721 * 1440


class Network(Model):
    title: str
    graphs: tuple[str, ...]
    """Their file names. Every forecast needs the first."""

    def __init__(self, folder: Path, graphs: int, device: str) -> None:
        """Checks the first so many graphs, and notes in `files` what each is made of."""
        self.device, self._folder = device, folder
        self._sessions: dict[str, Session] = {}
        grids, self.files = zip(*(self.inspect(folder / name) for name in self.graphs[:graphs]), strict=True)
        self.grid = grids[0]
        for grid, name in zip(grids, self.graphs, strict=False):
            if grid != self.grid:
                raise InputError(f"{folder / name} is for another grid than {self.graphs[0]}")

    @classmethod
    @abstractmethod
    def inspect(cls, path: Path) -> tuple[Grid, list[Path]]:
        """As `signature.inspect_graph` does, with this model's contract."""

    @classmethod
    def check(cls, settings: Settings, device: str) -> None:
        """A full-size network goes on a CPU only at the user's word."""
        grid = cls.inspect(settings.weights / cls.graphs[0])[0] if settings.weights else None
        is_large = grid is None or grid.rows * grid.columns >= _FULL_SIZE
        if settings.device == "auto" and device == "cpu" and is_large:
            raise UsageError(
                f"no usable CUDA GPU was found, and full-size {cls.title} is too slow on a CPU for a cycle. "
                "--device cuda tells what is missing; --device cpu runs it there all the same; "
                "--model barotropic needs no GPU but is far less skilful."
            )

    def require_grid(self, snapshot: Snapshot) -> None:
        if not snapshot.grid.matches(self.grid):
            raise InputError(f"its grid is {snapshot.grid}, but this {self.title} graph takes {self.grid}")

    def session(self, graph: str) -> Session:
        if graph not in self._sessions:
            self._sessions[graph] = Session(self._folder / graph, self.device, frugal=True)
        return self._sessions[graph]

    def release(self) -> None:
        self._sessions.clear()
