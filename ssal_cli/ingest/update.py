"""Bringing a project up to date with some files: new, moved, changed and missing ones. No id ever changes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note
from ssal_cli.ingest.apart import Held, hold_new, without_test_images
from ssal_cli.ingest.findings import warn_skipped
from ssal_cli.ingest.follow import follow
from ssal_cli.ingest.intake import MAX_IMAGES, Intake, extent_of, intake_of, rescanned
from ssal_cli.ingest.ledger import Ledger
from ssal_cli.ingest.parts import commit_images
from ssal_cli.ingest.progressive import finish
from ssal_cli.project.images import ImagesChanged
from ssal_cli.project.store import Project
from ssal_cli.sources.base import Split, file_split
from ssal_cli.sources.locate import open_files
from ssal_cli.sources.scan import Extent, scan


@dataclass
class Changes:
    """How many images an update did each thing to."""

    added: int
    moved: int
    set_aside: int
    restored: int


@dataclass
class _Plan:
    """All that an update would change. It is made without the lock."""

    ledger: Ledger
    scanned: set[str]
    new: Intake
    lost: dict[int, str]
    held: Held
    extent: Extent


def update(project: Project, path: Path) -> Changes:
    """`path` is a folder, a CSV of paths or one image. Labels can be saved while its files are read."""
    project.refresh()
    extent_of(project.state)
    project.require_writable()
    offered = open_files(path)
    assert offered.root
    followed = follow(project, offered.root)
    finish(project)
    state = project.state
    while True:
        basis = state.parts, set(state.gone)
        plan = _plan(project, path.resolve(), offered, may_add=not (state.simulation and followed))
        with project.writing():
            if basis == (state.parts, set(state.gone)):  # Or else another command was first.
                changes = _commit(project, plan)
                changes.moved += followed
                return changes


def _plan(project: Project, path: Path, offered: Split, may_add: bool) -> _Plan:
    state, ledger = project.state, Ledger(project)
    files = dict.fromkeys(ledger.spelled(offered.root or path, name) for name in offered.names)
    unknown = [name for name in files if not ledger.untouched(name)]
    found, extent = _read(
        str(path), file_split(ledger.root, unknown, [None] * len(unknown)), extent_of(state)
    )
    new = without_test_images(project, ledger, ledger.recognise(found))
    if not may_add:
        new = new.without(np.ones(len(new.ids), bool))  # Those that `init` left out.
    lost = ledger.lost(path if path.is_dir() else None, files)
    if state.simulation and (new.paths or lost):
        raise UsageError("A simulation's images are fixed. `add` can only follow its folder when that moves.")
    if len(ledger.ids) + len(new.ids) > MAX_IMAGES:
        raise UsageError(f"A project can hold {MAX_IMAGES:,} images.")
    new.ids = ledger.ids[-1] + 1 + np.arange(len(new.ids))
    held = hold_new(project, ledger, found, new)
    return _Plan(ledger, set(unknown), new, lost, held, extent if new.paths else extent_of(state))


def _read(source: str, split: Split, before: Extent) -> tuple[Intake, Extent]:
    """Larger images raise the size that all are stored at. A scale for deep images stays once it is set."""
    rows = np.arange(len(split.names))
    found = scan(split, rows.tolist(), before.decoding)
    extent = Extent(max(before.side, found.extent.side), before.white or found.extent.white)
    found = rescanned(split, rows, found, before, extent)
    return intake_of(source, "pool", split, found, extent.white), extent


def _commit(project: Project, plan: _Plan) -> Changes:
    state, ledger = project.state, plan.ledger
    back = sorted(ledger.ids[row] for row in ledger.recognised if ledger.ids[row] in state.gone)
    parts = ledger.store(f"images/{state.events}", plan.new, plan.scanned)
    warn_skipped(
        dict.fromkeys(plan.lost.values(), "it is missing or has changed, so its id and label are set aside")
    )
    if (side := plan.extent.decoding.side) != extent_of(state).decoding.side:
        note(f"Some new images are larger than the others, so all are now kept at {side} pixels.")
    if parts != state.parts or plan.lost or back:
        event = ImagesChanged(
            parts=parts,
            gone=list(plan.lost),
            back=back,
            held=plan.held.ids,
            held_folders=plan.held.folders,
            side=plan.extent.side,
            white=plan.extent.white,
        )
        commit_images(project, event)
    return Changes(
        added=len(plan.new.ids), moved=len(ledger.moved_rows()), set_aside=len(plan.lost), restored=len(back)
    )
