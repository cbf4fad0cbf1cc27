"""Data sets from the Hugging Face hub."""

from pathlib import Path

from ssal_cli.errors import SsalError, UsageError
from ssal_cli.sources.parquet import choose_shards


def download(address: str) -> Path:
    """Fetch the train and test shards of `owner/name` or `owner/name/variant`, and return their folder."""
    from huggingface_hub import HfApi, errors, snapshot_download

    parts = address.split("/")
    repository, variant = "/".join(parts[:2]), "".join(f"{part}/" for part in parts[2:])
    try:
        files = HfApi().list_repo_files(repository, repo_type="dataset")
        shards = choose_shards(name for name in files if name.startswith(variant))
        wanted = shards["train"] + shards["test"]
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=wanted)) / variant
    except UsageError:
        raise
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UsageError(f"The hub has no data set {repository!r} that you may read.") from None
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        try:
            return Path(snapshot_download(repository, repo_type="dataset", local_files_only=True)) / variant
        except errors.LocalEntryNotFoundError:
            raise SsalError(
                f"Could not download {repository}: {error}\nWithout a connection, put a copy under SSAL_DATA_DIR."
            ) from None
