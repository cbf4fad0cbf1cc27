"""Which image a row of a label file means. It never picks among several."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.formats import Answer

SENT_NAME = re.compile(r"ssal-(\d{1,18})-([0-9a-f]{8})[^/]*$")
UPLOAD = re.compile(r"/upload/\d+/(?:[0-9a-f]{8}-)?([^/]+)$")


def sent_name(image: int, digest: int) -> str:
    """Survives other tools' renaming, and tells this image from another project's with the same id."""
    return f"ssal-{image:06}-{digest % 2**32:08x}.jpg"


def _tidy(path: str) -> str:
    if "/local-files/?d=" in path:
        path = unquote(path.partition("?d=")[2])
    return unicodedata.normalize("NFC", path.replace("\\", "/").removeprefix("./"))


def _bare(path: str) -> str:
    """A file's name, as far as it is left after an upload."""
    return re.sub(r"[^\w.-]", "", path.rpartition("/")[2].replace(" ", "_")).casefold()


class Finder:
    def __init__(
        self,
        ids: Sequence[int],
        paths: Sequence[str],
        digests: Sequence[int],
        root: str | None = None,
        replaced: Collection[str] = (),
        unreadable: Collection[str] = (),
    ) -> None:
        """`replaced` are the paths at which another image stood before."""
        self._paths = dict(zip(ids, map(_tidy, paths), strict=True))
        self._digests = dict(zip(ids, digests, strict=True))
        self._root = PurePosixPath(_tidy(root or ""))
        self._replaced, self._unreadable = set(map(_tidy, replaced)), set(map(_tidy, unreadable))

    def find(self, answer: Answer) -> int | None:
        """None for a file that was listed as unreadable."""
        path = _tidy(answer.path)
        if sent := SENT_NAME.search(path):
            image = self._by_id(sent[1])
            if self._digests[image] % 2**32 != int(sent[2], 16):
                raise UsageError(f"{sent[0]} was sent from another project")
            found = [image]
        elif answer.digest is not None:
            found = self._by_content(answer.digest, path)
        elif path:
            found = [] if path in self._unreadable and path not in self._exact else self._by_path(path)
        elif answer.id:
            return self._by_id(answer.id)
        else:
            raise UsageError("the row has neither id nor path")

        if not found and path in self._unreadable:
            return None
        if not found and answer.digest is not None:
            raise UsageError("no pool image has this content; `ssal add` takes in new images")
        if not found:
            raise UsageError(f"no pool image has the path {answer.path!r}")
        if answer.id:
            if (image := self._by_id(answer.id)) not in found:
                raise UsageError(f"id {answer.id} is {self._paths[image]!r}, not {answer.path!r}")
            return image
        if len(found) > 1:
            examples = " or ".join(repr(self._paths[image]) for image in found[:2])
            raise UsageError(f"{answer.path!r} is ambiguous: it may be {examples}")
        if self._paths[found[0]] in self._replaced and not sent and answer.digest is None:
            raise UsageError(
                f"the file {answer.path!r} was replaced; to label the new one, give id {found[0]}"
            )
        return found[0]

    def _by_id(self, text: str) -> int:
        number = re.fullmatch(r"([0-9]{1,18})(\.0+)?", text)
        if not number or int(number[1]) not in self._paths:
            raise UsageError(f"no pool image has the id {text!r}")
        return int(number[1])

    def _by_content(self, digest: int, path: str) -> list[int]:
        """Copies of one image are told apart by name if possible. Any of them is the image that was seen."""
        copies, inner = self._contents.get(digest, []), path.partition("/")[2]
        named = [image for image in copies if self._paths[image] in (path, inner)]
        named += [image for image in copies if inner.startswith(f"{image:06}-")]
        named += [image for image in copies if _bare(self._paths[image]) == _bare(path)]
        return (named or copies)[:1]

    def _by_path(self, path: str) -> list[int]:
        if path in self._exact:
            return self._exact[path]
        if upload := UPLOAD.search(path):
            return self._names.get(_bare(unquote(upload[1])), [])
        given = f"/{path.lstrip('/')}".casefold()
        return [
            image
            for image in self._names.get(_bare(path), [])
            # The end of the file's full path, or a full path from a machine where the folder lies elsewhere.
            if f"/{self._root / self._paths[image]}".casefold().endswith(given)
            or given.endswith(f"/{self._root.name}/{self._paths[image]}".casefold())
        ]

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return self._grouped(self._paths.values())

    @cached_property
    def _names(self) -> dict[str, list[int]]:
        return self._grouped([_bare(path) for path in self._paths.values()])

    @cached_property
    def _contents(self) -> dict[int, list[int]]:
        return self._grouped(self._digests.values())

    def _grouped(self, keys: Collection) -> dict:
        groups = defaultdict(list)
        for image, key in zip(self._paths, keys, strict=True):
            groups[key].append(image)
        return groups
