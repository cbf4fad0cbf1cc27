"""Data sets from the Hugging Face hub."""

from pathlib import Path
from urllib.parse import quote

from ssal_cli.common.cache import cache_folder, caching
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import write_file
from ssal_cli.sources.parquet import choose_shards, has_labels


def download(address: str) -> Path:
    """Fetch the train and test shards of `owner/name` or `owner/name/variant`, and return their folder."""
    # Only a finished download is noted, so that a part of a data set is never taken for all of it.
    finished = cache_folder() / "downloads" / quote(address, safe="")
    if finished.is_file():
        folder, *kept = map(Path, finished.read_text("utf-8", "replace").split("\n"))
        if kept and all(file.is_file() for file in kept):
            return folder

    from huggingface_hub import HfApi, errors, snapshot_download

    parts = address.split("/")
    repository, variant = "/".join(parts[:2]), "".join(f"{part}/" for part in parts[2:])
    try:
        files = HfApi().list_repo_files(repository, repo_type="dataset")
        shards = choose_shards(name for name in files if name.startswith(variant))
        wanted = list(shards.train)
        for test in shards.tests or [[]]:
            wanted += test
            root = Path(snapshot_download(repository, repo_type="dataset", allow_patterns=wanted))
            if test and has_labels([root / name for name in test]):
                break
    except UsageError:
        raise
    except errors.GatedRepoError:
        raise UsageError(
            f"{repository} is gated. Ask for access at {HfApi().endpoint}/datasets/{repository}, "
            "then sign in with `hf auth login`."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UsageError(f"The hub has no data set {repository!r} that you may read.") from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        raise SsalError(
            f"Could not download {repository}: {error}\n"
            "Without a connection, put a copy of the data set under SSAL_DATA_DIR."
        ) from None
    with caching(finished):
        write_file(finished, "\n".join(str(root / name) for name in (variant, *wanted)).encode())
    return root / variant
