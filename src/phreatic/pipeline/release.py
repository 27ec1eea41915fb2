"""The end of a run: record, compare, register, publish, and only then change the champions."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from phreatic.pipeline import archive, publish
from phreatic.pipeline.config import Config
from phreatic.pipeline.problems.problem import Problem
from phreatic.pipeline.problems.study import Decision, Study
from phreatic.pipeline.records import tracking
from phreatic.pipeline.records.registry import Registry
from phreatic.pipeline.workspace import Workspace
from phreatic.synthetic import is_synthetic
from phreatic.tables.reading import Reading


@dataclass
class Entry:
    """One problem on its way through a run."""

    registry: Registry
    reading: Reading
    new: Study | None = None

    @property
    def problem(self) -> Problem:
        return self.registry.problem

    @cached_property
    def key(self) -> str:
        return self.problem.fingerprint(self.reading.table)

    def unchanged(self) -> bool:
        """Say whether the latest version came from this very data, settings and code."""
        versions = self.registry.versions()
        return bool(versions and self.registry.champion()) and versions[-1].tags.get("fingerprint") == self.key

    @cached_property
    def old(self) -> Study | None:
        champion = self.registry.champion()
        return self.registry.study(champion) if champion else None

    @cached_property
    def decision(self) -> Decision:
        if not self.new:
            return Decision(False, "its data, settings and code are unchanged")
        return (
            self.problem.judge(self.reading.table, self.new, self.old)
            if self.old
            else Decision(True, "there was none before")
        )

    @property
    def serving(self) -> Study:
        study = self.new if self.decision.promote else self.old
        assert study
        return study

    def said(self, new: Any, champion: Any) -> str:
        """Put the decision about a new version, if there is one, in words."""
        name, (promote, reason) = self.problem.name, self.decision
        if promote:
            return f"{name} version {new.version} is now the champion: {reason}."
        outcome = f"version {new.version} is not made the champion" if new else "was not retrained"
        return f"{name} {outcome}: {reason}. Version {champion.version} answers."


def release(entries: list[Entry], config: Config, workspace: Workspace) -> tuple[list[str], Path]:
    """Return what was decided and found, and the bulletin's path. If anything fails, no new version is left behind."""
    trained = [entry for entry in entries if entry.new]
    for entry in trained:
        if entry.new and entry.old:
            entry.problem.inherit(entry.new.model, entry.old.model)
    results = {
        entry.problem.subject: entry.problem.results(entry.reading, entry.serving, workspace) for entry in entries
    }
    try:
        versions = {}
        for entry in trained:
            assert entry.new
            run = tracking.record(entry.registry.store, entry.problem, entry.reading.table, entry.new)
            versions[entry.problem.name] = entry.registry.register(run, entry.key, entry.decision.reason)
        serving = [
            versions[entry.problem.name] if entry.decision.promote else entry.registry.required_champion()
            for entry in entries
        ]
        decisions = [
            entry.said(versions.get(entry.problem.name), champion)
            for entry, champion in zip(entries, serving, strict=True)
        ]
        synthetic = any(is_synthetic(entry.reading.table) for entry in entries)
        report = publish.report(workspace, config, results, decisions, synthetic)
        for entry in trained:
            entry.registry.settle(versions[entry.problem.name], entry.decision.promote)
    finally:
        for entry in trained:
            entry.registry.drop_pending()
    for entry, version in zip(entries, serving, strict=True):
        if (issued := results[entry.problem.subject].issued) is not None:
            archive.keep(workspace.archive / entry.problem.name, int(version.version), entry.reading.table, issued)
    return decisions + [line for one in results.values() for line in one.headlines], report
