"""Read and write the studies' result tables in results/."""

import json
from pathlib import Path

from vsusp._utils.atomic import write_text
from vsusp._utils.json_values import to_jsonable
from vsusp.study.error_counts import Row, estimate_mean, estimate_proportion

__all__ = [
    "RESULTS",
    "Row",
    "Tables",
    "estimate_mean",
    "estimate_proportion",
    "load_tables",
    "save_tables",
]

Tables = dict[str, list[Row]]
RESULTS = Path(__file__).parent / "results"


def load_tables(path: Path) -> Tables:
    return json.loads(path.read_text(encoding="utf-8"))


def save_tables(path: Path, tables: Tables) -> None:
    """Write ``tables`` as JSON, one row per line, with floats at four significant digits."""

    def format_row(row: Row) -> str:
        rounded = {
            k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in to_jsonable(row).items()
        }
        return "  " + json.dumps(rounded, allow_nan=False)

    sections = [
        f" {json.dumps(name)}: [\n" + ",\n".join(map(format_row, rows)) + "\n ]"
        for name, rows in tables.items()
    ]
    write_text(path, "{\n" + ",\n".join(sections) + "\n}\n")
