"""From models and their studies to the tables and pages that people read."""

from datetime import date
from pathlib import Path
from typing import Any

from phreatic.pipeline.config import Config
from phreatic.pipeline.problems.study import Results
from phreatic.pipeline.workspace import Workspace
from phreatic.reporting import levels, page, sources
from phreatic.tables.files import replacing, write_table, write_workbook


def write_page(path: Path, template: str, config: Config, **context: Any) -> Path:
    text = page.render(template, {"name": config.name, "issued": date.today()} | context)
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
    return path


def report(
    workspace: Workspace, config: Config, results: dict[str, Results], decisions: list[str], synthetic: bool
) -> Path:
    """Write the bulletin, and its tables as one workbook and a folder of CSV files."""
    exports = {name: table for one in results.values() for name, table in one.exports.items()}
    folder = workspace.reports / config.name
    write_workbook(exports, workspace.reports / f"{config.name}.xlsx")
    for name, table in exports.items():
        write_table(table, folder / f"{name}.csv")
    for name in {*levels.EXPORTS, *sources.EXPORTS} - exports.keys():
        (folder / f"{name}.csv").unlink(missing_ok=True)  # Last month's answer must not pass for this month's.
    sections = dict.fromkeys(("levels", "samples")) | {subject: one.section for subject, one in results.items()}
    context = sections | {"recipe": config.recipe, "decisions": decisions, "synthetic": synthetic}
    return write_page(workspace.reports / f"{config.name}.html", "report.html", config, **context)
