"""The direction of imports."""

import ast

from support import ROOT

LAYERS = [
    {"__main__"},
    {"cli", "api", "testing"},
    {"extend"},
    {"web"},
    {"commands"},
    {"workspace"},
    {"ingest", "config"},
    {"labels", "reporting", "training", "strategies"},
    {"methods", "project"},
    {"classifier"},
    {"features", "learner"},
    {"data", "encoders", "geometry"},
    {"sources", "compute", "goal"},
    {"common"},
    {"__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports():
    """Each source file, as a dotted name, with a dotted name that it imports."""
    for path in (ROOT / "ssal_cli").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT / "ssal_cli").with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((module, prefix + alias.name) for alias in node.names)


def test_a_layer_imports_only_from_those_below_it():
    pairs = {
        (module.split(".")[0], name.split(".")[1])
        for module, name in imports()
        if name.startswith("ssal_cli.")
    }
    assert {(a, b) for a, b in pairs if a != b and b != "__version__" and LEVEL[a] >= LEVEL[b]} == set()


def test_only_the_oracle_and_the_scores_reach_hidden_labels():
    readers = {module for module, name in imports() if name.startswith("ssal_cli.project.hidden")}
    assert readers == {"commands.init", "workspace.truth"}
    readers = {module for module, name in imports() if name.startswith("ssal_cli.workspace.truth")}
    assert readers == {"commands.label", "workspace.scoring", "workspace.exhibits"}
