"""The pool's files, by the many ways in which another tool or machine writes their paths."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ssal_cli.sources.columns import EXTENSION

UPLOAD = re.compile(r"/upload/\d+/(?:[0-9a-f]{8}-)?([^/]+)$")
ROBOFLOW = re.compile(r"_([A-Za-z]{3,4})\.rf\.[0-9A-Za-z]{20,32}\.\w+$")
SPLITS = ("train", "training", "test", "testing", "val", "valid", "validation")


def tidy(path: str) -> str:
    """With forward slashes, and without what makes it a link."""
    if "/local-files/?d=" in path:
        path = unquote(path.partition("?d=")[2])
    elif path.startswith(("http://", "https://", "file://")):
        path = unquote(path.partition("://")[2].partition("?")[0])
    return unicodedata.normalize("NFC", path.replace("\\", "/").removeprefix("./"))


def bare(path: str) -> str:
    """A file's name, as far as it is left after an upload."""
    return re.sub(r"[^\w.-]", "", path.rpartition("/")[2].replace(" ", "_")).casefold()


def whole_number(text: str) -> int | None:
    """A spreadsheet may add `.0` or thousands separators to a number."""
    found = re.fullmatch(r"([0-9]{1,18}|[0-9]{1,3}(?:[, \u00a0\u202f][0-9]{3}){1,5})(?:[.,]00?)?", text)
    return int(re.sub(r"\D", "", found[1])) if found else None


def stem(path: str) -> str:
    return EXTENSION.sub("", path)


class Paths:
    """Each look-up gives every image that fits."""

    def __init__(self, paths: Mapping[int, str], root: str | None) -> None:
        self.of = {image: tidy(path) for image, path in paths.items()}
        self._root = tidy(root or "")

    def exactly(self, path: str) -> list[int]:
        """From the source folder."""
        return self._exact.get(path, [])

    def beside(self, folder: Path, path: str) -> list[int]:
        """From another folder, which must be resolved."""
        return self._resolved.get(posixpath.normpath(posixpath.join(tidy(str(folder)), path)), [])

    def loosely(self, path: str) -> list[int]:
        """By the end of the path, with or without its extension, or by the name that a tool made of it."""
        if upload := UPLOAD.search(path):
            return self._names.get(bare(unquote(upload[1])), [])
        found = self._ending(path) or self._ending(ROBOFLOW.sub(r".\1", path))
        number = whole_number(path)
        return found or (self._numbers.get(number, []) if number is not None else [])

    def numbered(self, number: int) -> list[int]:
        """The files whose names end in a number, as IMG_0007.jpg does in 7."""
        return self._last_numbers.get(number, [])

    def moved(self, path: str) -> dict[str, list[int]]:
        """The images that fit if the folder which holds them all has another name, by that name."""
        parts, found = path.split("/"), {}
        for cut in range(1, len(parts)):
            if images := self._within_top.get("/".join(parts[cut:]).casefold()):
                found["/".join(parts[:cut])] = images
        return found

    def may_be_renamed(self, prefix: str) -> bool:
        """Whether a folder can be the pool's own, and not its sibling with files of the same names."""
        own = Path(self._top)
        theirs, ours = prefix.rpartition("/")[2], own.name
        of_one_series = re.sub(r"\d+", "", theirs.casefold()) == re.sub(r"\d+", "", ours.casefold())
        both_splits = theirs.casefold() in SPLITS and ours.casefold() in SPLITS
        if theirs.casefold() == ours.casefold():
            return True
        return not (of_one_series or both_splits or (theirs and (own.parent / theirs).is_dir()))

    def _ending(self, path: str) -> list[int]:
        given, top = f"/{path.lstrip('/')}".casefold(), posixpath.basename(self._root)

        def fits(image: int, form: Callable[[str], str]) -> bool:
            # The end of the file's full path, or a full path from a machine where the folder lies elsewhere.
            own = form(self.of[image])
            ends_so = f"/{posixpath.join(self._root, own)}".casefold().endswith(given)
            return ends_so or given.endswith(f"/{top}/{own}".casefold())

        named = [image for image in self._names.get(bare(path), []) if fits(image, str)]
        return named or [image for image in self._stems.get(bare(path), []) if fits(image, stem)]

    @cached_property
    def _top(self) -> str:
        """The deepest folder that holds every image."""
        folders = [posixpath.dirname(self._full(path)).split("/") for path in self.of.values()]
        return "/".join(posixpath.commonprefix(folders))

    def _full(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))

    @cached_property
    def _within_top(self) -> dict[Hashable, list[int]]:
        return self._grouped(lambda path: self._full(path).removeprefix(f"{self._top}/").casefold())

    @cached_property
    def _exact(self) -> dict[Hashable, list[int]]:
        return self._grouped(str)

    @cached_property
    def _resolved(self) -> dict[Hashable, list[int]]:
        root = tidy(str(Path(self._root).resolve()))
        return (
            self._grouped(lambda path: posixpath.normpath(posixpath.join(root, path))) if self._root else {}
        )

    @cached_property
    def _names(self) -> dict[Hashable, list[int]]:
        return self._grouped(bare)

    @cached_property
    def _stems(self) -> dict[Hashable, list[int]]:
        return self._grouped(lambda path: bare(stem(path)))

    @cached_property
    def _numbers(self) -> dict[Hashable, list[int]]:
        return self._grouped(lambda path: whole_number(bare(stem(path))))

    @cached_property
    def _last_numbers(self) -> dict[Hashable, list[int]]:
        def last_number(path: str) -> int | None:
            found = re.search(r"([0-9]{1,18})\D*$", bare(stem(path)))
            return int(found[1]) if found else None

        return self._grouped(last_number)

    def _grouped(self, key: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
        groups = defaultdict(list)
        for image, path in self.of.items():
            groups[key(path)].append(image)
        return groups
