"""Which image a row of a label file means. It never picks among several."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note, warn
from ssal_cli.labels import keys
from ssal_cli.labels.answer import SENT_NAME, Answer
from ssal_cli.labels.paths import Paths, bare, tidy, whole_number
from ssal_cli.project.events import AuditDrawn, BatchSelected
from ssal_cli.project.store import Project
from ssal_cli.sources.decode import UnreadableImage, digest_of

ABSOLUTE = re.compile(r"/|\w+:/")
RELATIVE_TO_ITSELF = ("metadata.csv", "metadata.jsonl", "_classes.csv")
"""Label files whose format says that paths start at the file's own folder."""


@dataclass(frozen=True)
class Reading:
    """What a label file as a whole shows about its paths."""

    folder: Path | None = None
    """Where the label file lies."""
    from_root: bool = True
    from_folder: bool = True
    confined: bool = False
    """The paths start at one of the pool's subfolders, and mean nothing outside it."""
    prefix: str | None = None
    """The file's name for the folder that holds the pool."""


class Finder:
    def __init__(
        self,
        ids: Sequence[int],
        paths: Sequence[str],
        digests: Sequence[int],
        root: str | None = None,
        replaced: Collection[str] = (),
        unreadable: Collection[str] = (),
        batches: keys.Batches | None = None,
        file_digests: Sequence[int] = (),
    ) -> None:
        """`digests` are those of the pixels. `replaced` are the paths at which another image stood before.

        `batches` are the ids of each batch so far. Leave it out while the project is being made.
        """
        self._paths = Paths(dict(zip(ids, paths, strict=True)), root)
        self._unreadable = Paths(dict(enumerate(unreadable)), root)
        self._root = Path(root or "").resolve()
        self._digests = dict(zip(ids, digests, strict=True))
        self._replaced, self._batches = set(map(tidy, replaced)), batches
        self._file_digests = dict(zip(ids, file_digests, strict=False))

    @classmethod
    def of(cls, project: Project) -> "Finder":
        """Among all of a project's images that can be given a label."""
        state, images, ever = project.state, project.images, project.images_with_gone
        batches = [
            event.ids
            for events in state.rounds.values()
            for event in events
            if isinstance(event, BatchSelected | AuditDrawn)
        ]
        return cls(
            images.ids.tolist(),
            images.paths,
            images.pixel_digests.tolist(),
            state.parts[0].root,
            replaced=[ever.paths[row] for row in ever.rows_of(list(state.gone))],
            unreadable=[path for part in state.parts for path in part.unreadable],
            batches=batches,
            file_digests=images.file_digests.tolist(),
        )

    def settle(self, answers: Sequence[Answer], file: Path | None) -> tuple[list[Answer], Reading]:
        """Decide what holds for a whole file: where its paths start, and what its `id` column means."""
        answers = [answer for answer in answers if not self._is_header(answer)]
        folder = file.resolve().parent if file and file.is_file() else None
        reading = self._reading(answers, folder, bool(file and file.name in RELATIVE_TO_ITSELF))
        paired = [answer for answer in answers if answer.key and answer.path]
        alone = [answer for answer in answers if answer.key and not answer.path]
        if paired:
            own = self._agree(paired, reading)
        else:
            own = bool(alone) and keys.are_ids(alone, self._paths, self._batches)
        if own:
            return [replace(each, id=each.id or each.key) for each in answers], reading
        if paired:
            return answers, reading
        answers = [replace(each, path=each.path or each.key) for each in answers]
        return answers, self._reading(answers, folder, not reading.from_root) if alone else reading

    def find(self, answer: Answer, reading: Reading) -> int | None:
        """The image of a settled answer. None for a video, or a file that was listed as unreadable."""
        path = tidy(answer.path)
        if answer.id and not path:
            return self._by_id(answer.id)
        if not path:
            raise UsageError("the row names no image")
        certain = answer.digest is not None or SENT_NAME.search(path)
        found = self._by_content(answer.digest, path) if certain else self._by_path(path, reading)
        if not found:
            if self._is_unreadable(path) or (mimetypes.guess_type(path)[0] or "").startswith("video/"):
                return None
            if answer.digest is not None:
                raise UsageError("no pool image has this content; `ssal add` takes in new images")
            raise UsageError(f"no pool image has the path {answer.path!r}{self._nearest(path)}")
        if answer.id:
            if (image := self._by_id(answer.id)) not in found:
                raise UsageError(f"id {answer.id} is {self._paths.of[image]!r}, not {answer.path!r}")
            return image
        if len(found) > 1:
            examples = " or ".join(repr(self._paths.of[image]) for image in found[:2])
            raise UsageError(f"{answer.path!r} is ambiguous: it may be {examples}")
        if not certain:
            self._require_same_file(found[0], answer.path, reading)
        return found[0]

    def _is_header(self, answer: Answer) -> bool:
        if not answer.may_be_header or whole_number(answer.key) is not None:
            return False
        if self._paths.loosely(tidy(answer.path or answer.key)):
            return False
        warn(f"{answer.path or answer.key!r} is no pool image, so {answer.place} is taken for a header.")
        return True

    def _reading(self, answers: Sequence[Answer], folder: Path | None, from_folder_only: bool) -> Reading:
        paths = {tidy(answer.path) for answer in answers if answer.path and answer.digest is None}
        paths = {path for path in paths if not SENT_NAME.search(path)}
        reading = Reading(folder)
        if folder:
            in_root = {path for path in paths if self._paths.exactly(path)}
            in_folder = {path for path in paths if self._paths.beside(folder, path)}
            if in_folder > in_root or (in_folder and from_folder_only):
                reading = Reading(folder, from_root=False, confined=not self._root.is_relative_to(folder))
            elif in_root > in_folder:
                reading = Reading(folder, from_folder=False)
        if not paths or any(self._by_path(path, reading) for path in paths):
            return reading
        # No path fits as it stands. One other name for the pool's folder must then explain them all.
        options = [set(moved) for path in paths if (moved := self._paths.moved(path))]
        prefixes = set.intersection(*options) if options else set()
        if len(prefixes) == 1 and self._paths.may_be_renamed(prefix := prefixes.pop()):
            note(f"The folder {prefix!r} is taken for the one that holds the pool.")
            return replace(reading, prefix=prefix)
        return reading

    def _agree(self, paired: Sequence[Answer], reading: Reading) -> bool:
        """Whether the keys beside paths are ssal's ids. If they are not, the paths decide."""
        numbers = [whole_number(answer.key) for answer in paired]
        paths = [tidy(answer.path) for answer in paired]
        found = [self._paths.exactly(path) if reading.from_root else [] for path in paths]
        if all(number in images for number, images in zip(numbers, found, strict=True)):
            return True
        # In a batch's file, a disagreement means that one column was sorted or shifted without the other.
        ids = [number for number in numbers if number is not None]
        chance = keys.chance_of_batch(ids, self._batches, len(self._digests))
        return len(ids) == len(numbers) and chance is not None and (chance <= keys.BY_CHANCE or all(found))

    def _by_id(self, text: str) -> int:
        number = whole_number(text)
        if number is None or number not in self._digests:
            raise UsageError(f"no pool image has the id {text!r}")
        return number

    def _by_content(self, digest: int | None, path: str) -> list[int]:
        """Copies of one image are told apart by name if possible. Any of them is the image that was seen."""
        if sent := SENT_NAME.search(path):
            image = self._by_id(sent[1])
            # A batch may have been sent while the project still knew its images by their bytes.
            digests = self._digests[image], self._file_digests.get(image, self._digests[image])
            if int(sent[2], 16) not in [each % 2**32 for each in digests]:
                raise UsageError(f"{sent[0]} was sent from another project")
            return [image]
        copies, inner = self._contents.get(digest, []), path.partition("/")[2]
        named = [image for image in copies if self._paths.of[image] in (path, inner)]
        named += [image for image in copies if inner.startswith(f"{image:06}-")]
        named += [image for image in copies if bare(self._paths.of[image]) == bare(path)]
        return (named or copies)[:1]

    def _by_path(self, path: str, reading: Reading) -> list[int]:
        if reading.prefix is not None:
            return self._paths.moved(path).get(reading.prefix, [])
        found = list(self._paths.exactly(path)) if reading.from_root else []
        if reading.folder and reading.from_folder:
            found += [image for image in self._paths.beside(reading.folder, path) if image not in found]
        # A file that is unreadable, or missing where the other paths start, must not fall to a namesake.
        if found or self._unreadable.exactly(path) or (reading.confined and not ABSOLUTE.match(path)):
            return found
        return self._paths.loosely(path)

    def _is_unreadable(self, path: str) -> bool:
        return bool(self._unreadable.exactly(path) or self._unreadable.loosely(path))

    def _nearest(self, path: str) -> str:
        namesakes = self._paths.loosely(path.rpartition("/")[2])
        return f", though there is {self._paths.of[namesakes[0]]!r}" if namesakes else ""

    def _require_same_file(self, image: int, path: str, reading: Reading) -> None:
        """The name fits, but whoever wrote the row may have been looking at another picture."""
        if self._paths.of[image] in self._replaced:
            raise UsageError(f"the file {path!r} was replaced; to label the new one, give ssal_id {image}")
        if reading.folder is None or self._paths.beside(reading.folder, tidy(path)):
            return
        namesake = reading.folder / tidy(path)
        try:
            if not namesake.is_file() or digest_of(namesake.read_bytes()) == self._digests[image]:
                return
        except (OSError, UnreadableImage):
            return
        raise UsageError(
            f"{path!r} may be the pool's {self._paths.of[image]!r}, or {namesake}, which is another picture; "
            "if it is the pool's, move the label file away from that one"
        )

    @cached_property
    def _contents(self) -> dict[int | None, list[int]]:
        groups: dict[int | None, list[int]] = defaultdict(list)
        for image, digest in self._digests.items():
            groups[digest].append(image)
        return groups
