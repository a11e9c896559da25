"""python benchmarks [PART...]: measures, and rewrites those parts of docs/performance.md.

The parts are builds and loops, and kernels, stream_k and host, which need a GPU.
"""

import re
import sys
from importlib import import_module
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PARTS = ("builds", "loops", "kernels", "stream_k", "host")


def main(parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"There is no part '{min(unknown)}'. Choose from: {', '.join(PARTS)}.")
    page = DOCS / "performance.md"
    for part in parts or PARTS:
        text = import_module(part).measure(DOCS)
        print(text)
        before, _, after = re.split(f"<!-- /?{part} -->", page.read_text(encoding="utf-8"))
        page.write_text(
            f"{before}<!-- {part} -->\n{text}\n<!-- /{part} -->{after}", encoding="utf-8"
        )


main(sys.argv[1:])
