"""Measure ssal beside its peers, and write the figures against their targets as Markdown."""

import argparse
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

from benchmarks.runner import RESULTS, run
from benchmarks.sections import DEFAULT, ON_REQUEST
from benchmarks.sizes import QUICK, Sizes
from ssal_cli.strategies import STRATEGIES


def main() -> None:
    modules = {name: import_module(f"benchmarks.sections.{name}") for name in DEFAULT + ON_REQUEST}
    numbers = {name: value for name, value in asdict(Sizes()).items() if name != "quick"}
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:14}{module.__doc__}" for name, module in modules.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", help=f"by default all but {' and '.join(ON_REQUEST)}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the harness")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="SIZE=N",
        help=", ".join(f"{name}={value}" for name, value in numbers.items()),
    )
    parser.add_argument("--strategies", metavar="A,B", help="for `selection`, `strategies` and `scale`")
    parser.add_argument(
        "--photos", type=Path, metavar="FOLDER", help="real photos in class folders: TrashNet"
    )
    parser.add_argument("--out", type=Path, help="by default build/bench[-SECTION...].md")
    options = parser.parse_args()

    sizes = QUICK if options.quick else Sizes()
    for name, _, value in (each.partition("=") for each in options.set):
        if name not in numbers or not value.isdecimal():
            parser.error(f"--set takes a whole number for one of {', '.join(numbers)}")
        sizes = replace(sizes, **{name: int(value)})  # type: ignore[arg-type]
    strategies = tuple(options.strategies.split(",")) if options.strategies else ()
    if unknown := (set(options.sections) - set(modules)) | (set(strategies) - set(STRATEGIES)):
        parser.error(f"no such section or strategy: {', '.join(sorted(unknown))}")
    out = options.out or RESULTS / f"{'-'.join(['bench', *options.sections, *['quick'] * sizes.quick])}.md"
    sections = {name: modules[name].measure for name in options.sections or DEFAULT}
    run("Figures", sections, sizes, out, strategies, options.photos and options.photos.absolute())


if __name__ == "__main__":
    main()
