"""What every measurement of one run is given."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.sizes import Sizes


class Unavailable(Exception):
    """Why this machine cannot measure a row."""


@dataclass(frozen=True)
class Bench:
    sizes: Sizes
    scratch: Path
    device: str = "cpu"
    capped: bool = False
    """Whether the processor's instructions are limited to AVX2."""
    strategies: tuple[str, ...] = ()
    """Those that the user named."""

    photos: Path | None = None
    """Real photos in class folders."""

    def real_photos(self) -> Path:
        if self.photos is None:
            raise Unavailable("needs --photos FOLDER")
        return self.photos

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))
