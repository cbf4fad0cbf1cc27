"""Put a result file into docs/speed.md, in place of the section that has its heading.

python -m benchmarks.publish build/bench.md
"""

import argparse
import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs/speed.md"
QUICK_WARNING = "**A quick run, which only tries the harness. Its figures and verdicts mean nothing.**"


def published(page: str, result: str) -> str:
    if QUICK_WARNING in result:
        raise ValueError("A quick run has no figures to publish.")
    heading = result.partition("\n")[0]
    section = re.search(rf"^(?=## ){re.escape(heading)}\n.*?(?=\n## |\Z)", page, re.MULTILINE | re.DOTALL)
    if not section:
        raise ValueError(f"The page has no section {heading!r}.")
    return page[: section.start()] + result + page[section.end() :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("result", type=Path)
    try:
        result = parser.parse_args().result.read_text("utf-8")
        PAGE.write_text(published(PAGE.read_text("utf-8"), result), "utf-8")
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
