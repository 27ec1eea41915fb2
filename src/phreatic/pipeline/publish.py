"""From models and their studies to the tables and pages that people read."""

from datetime import date
from pathlib import Path
from typing import Any

from phreatic.pipeline.config import Config
from phreatic.pipeline.study import Problem, Study
from phreatic.pipeline.workspace import Workspace
from phreatic.reporting import page
from phreatic.tables.files import replacing
from phreatic.tables.levels import Reading


def write_page(path: Path, template: str, config: Config, **context: Any) -> Path:
    text = page.render(template, {"name": config.name, "issued": date.today()} | context)
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
    return path


def report(
    workspace: Workspace, config: Config, done: list[tuple[Problem, Reading, Study]], decisions: list[str]
) -> Path:
    """Write the bulletin."""
    sections: dict[str, Any] = {"levels": None, "samples": None}
    for problem, data, study in done:
        sections[problem.subject] = problem.section_of(data, study)
    synthetic = any(data.table.iloc[:, 0].astype(str).str.startswith("synthetic").any() for _, data, _ in done)
    context = {"recipe": config.recipe, "decisions": decisions, "synthetic": synthetic}
    return write_page(
        workspace.reports / f"{config.name}.html",
        "report.html",
        config,
        levels=sections["levels"],
        sources=sections["samples"],
        **context,
    )
