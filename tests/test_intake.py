"""A large folder is taken in bit by bit, and ends as the project that `init` makes of it."""

import shutil

import pytest
from faults import at_each_write
from support import make_photos

from ssal_cli.commands.add import add
from ssal_cli.commands.init import init, start
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import Progress, listening
from ssal_cli.ingest import progressive
from ssal_cli.ingest.progressive import finish, take_more
from ssal_cli.labels.record import record
from ssal_cli.project.store import Project


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(progressive, "FIRST_FILES", 9)
    monkeypatch.setattr(progressive, "CHUNK_FILES", 4)


def listing(project):
    pool, state = project.pool, project.state
    unreadable = [path for part in state.parts for path in part.unreadable]
    return pool.ids.tolist(), pool.paths, pool.digests.tolist(), unreadable, state.side, state.white


def test_chunks_end_as_init_does_in_few_files_and_no_id_changes(photos, tmp_path):
    make_photos(photos / "larger", per_class=1, side=24, seed=1)
    (photos / "green/broken.png").write_bytes(b"no")
    init(tmp_path / "whole", str(photos))
    whole = listing(Project(tmp_path / "whole"))

    project = start(tmp_path / "project", str(photos))
    assert project.state.waiting == 64 - 9
    assert len({path.partition("/")[0] for path in project.pool.paths}) >= 3
    while take_more(project := Project(project.folder)):
        pool = project.pool
        assert set(zip(pool.ids.tolist(), pool.paths, strict=True)) <= set(zip(*whole[:2], strict=True))
        assert pool.read(len(pool) - 1) == (photos / pool.paths[-1]).read_bytes()
        assert len(project.state.parts) <= 4
    assert listing(project) == whole
    assert len(project.state.parts) == 1
    assert len(list(project.folder.glob("images/*"))) <= 5


def test_two_readers_take_no_file_twice(photos, tmp_path):
    project = start(tmp_path / "project", str(photos))
    rivals = [Project(project.folder)]

    def interrupt(event):
        if isinstance(event, Progress) and event.done and rivals:
            take_more(rivals.pop())

    with listening(interrupt):
        finish(project)
    assert not rivals
    assert project.pool.ids.tolist() == list(range(60))


def test_a_kill_at_any_write_loses_no_file_and_no_label(photos, tmp_path):
    project, killed = start(tmp_path / "project", str(photos), ["fox"]), []
    image = int(project.pool.ids[0])
    with project.writing():
        record(project, {image: "fox"}, "test")
    with at_each_write(lambda at: killed.append(shutil.copytree(project.folder, tmp_path / f"killed-{at}"))):
        take_more(project)
        finish(project)
    assert len(killed) > 10
    for folder in killed:
        finish(resumed := Project(folder))
        assert listing(resumed) == listing(project) and resumed.state.label_of(image) == "fox"


def test_add_reads_without_the_lock_and_gives_way_to_a_quicker_add(photos, tmp_path):
    init(tmp_path / "project", str(photos))
    project, rivals = Project(tmp_path / "project"), [Project(tmp_path / "project")]
    make_photos(photos / "first", per_class=1, seed=1)
    make_photos(photos / "second", per_class=1, seed=2)

    def interrupt(event):
        if isinstance(event, Progress) and event.done and rivals:
            add(rivals.pop(), photos / "second")

    with listening(interrupt):
        assert add(project, photos)["added"] == 3
    assert [path.partition("/")[0] for path in project.pool.paths[60:]] == ["second"] * 3 + ["first"] * 3


def test_a_missing_folder_costs_no_waiting_file_and_add_finds_it(photos, tmp_path):
    project = start(tmp_path / "project", str(photos))
    shutil.move(photos, moved := tmp_path / "moved")
    with pytest.raises(UsageError, match="51 files still to read"):
        take_more(project)
    make_photos(moved / "later", per_class=1, seed=1)
    result = add(project, moved)
    assert (result["pool"], result["added"], result["unreadable"]) == (63, 3, 0)
    assert project.pool.paths[60] == "later/blue/000.png"
