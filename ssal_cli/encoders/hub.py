"""Files of models on the Hugging Face hub. What its cache holds is used without any request."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.progress import note
from ssal_cli.encoders.identity import DIGITS, file_identity

SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    size: int | None = None
    """In bytes, where ssal knows it."""

    def cached(self) -> Path | None:
        return self._in_cache("snapshots")

    def fetch(self) -> Path:
        """The file, downloaded if need be."""
        path = self.find()
        if path is None:
            raise UsageError(f"{self.repository} has no {self.name}.")
        return path

    def find(self) -> Path | None:
        """As `fetch`, but None if the repository has no such file."""
        # The cache also notes which files do not exist.
        return self.cached() or (None if self._in_cache(".no_exist") else self._download())

    def _in_cache(self, folder: str) -> Path | None:
        """By the cache's documented layout: the library's own look-up first imports its whole HTTP client."""
        from huggingface_hub.constants import HF_HUB_CACHE

        root = Path(HF_HUB_CACHE, f"models--{self.repository.replace('/', '--')}")
        with suppress(OSError, ValueError):
            path = root / folder / (root / "refs/main").read_text() / self.name
            return path if path.is_file() else None
        return None

    def _download(self) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        size = f" ({self.size / 1e6:,.0f} MB)" if self.size else ""
        note(f"Downloading {self.name}{size} of {self.repository} from the Hugging Face hub, once.")
        try:
            with without_telemetry():
                return Path(hf_hub_download(self.repository, self.name))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise self._no_repository() from None
        except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
            raise SsalError(
                f"Could not download {self.name} of {self.repository}: {error}\n"
                "Without a connection, copy its weights here and pass --weights FILE, or run `ssal fetch` "
                "on another machine and copy the hub's cache."
            ) from None

    def _no_repository(self) -> UsageError:
        return UsageError(f"The hub has no model {self.repository!r} that you may read.")


def first_of(*files: HubFile) -> Path:
    """One of several files that hold the same: one that is here, or else the first that exists."""
    for look in (HubFile.cached, HubFile.find):
        for file in files:
            if path := look(file):
                return path
    raise UsageError(f"{files[0].repository} has no {' or '.join(file.name for file in files)}.")


def missing_bytes(*files: HubFile) -> int | None:
    """What is still to download, or None if that is unknown."""
    sizes = [file.size for file in files if not file.cached()]
    return None if None in sizes else sum(filter(None, sizes))


def identity_of(path: Path) -> str:
    """The hub's cache names a large file by its SHA-256, so that it need not be read."""
    blob = path.resolve()
    if blob.parent.name == "blobs" and SHA256.fullmatch(blob.name):
        return blob.name[:DIGITS]
    return file_identity(path)


@contextmanager
def without_telemetry() -> Iterator[None]:
    """Requests made inside it say nothing about the programs on this machine."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before
