"""Defines a finding and the report, and merges findings that have one cause."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from cubake.spec.board import Board

Severity = Literal["error", "warning", "note"]
AuditVerdict = Literal["pass", "warn", "fail"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
JSON_SCHEMA = 1


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    path: str
    """Inside the target; `.` for the target as a whole."""
    message: str
    fix: str
    cause: str = ""
    """Findings with one cause are reported as one. By default, those with one message."""
    other_paths: tuple[str, ...] = ()
    waiver: str = ""
    """What a waiver, valid or expired, has to say about it."""
    package: str = ""
    """The name and version of the Python or Debian package that holds the file."""
    other_packages: tuple[str, ...] = ()
    is_idle_waiver: bool = False

    @property
    def packages(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.package, *self.other_packages)))

    def as_json(self) -> dict[str, object]:
        return {
            "rule": self.rule,
            "severity": self.severity,
            "path": self.path,
            "message": f"{self.message} {self.waiver}".strip(),
            "fix": self.fix,
            **({"other_paths": list(self.other_paths)} if self.other_paths else {}),
            **({"packages": list(self.packages)} if self.packages else {}),
        }


@dataclass(frozen=True)
class Report:
    target: str
    board: Board
    findings: tuple[Finding, ...]
    """The gravest first."""

    @property
    def verdict(self) -> AuditVerdict:
        return "fail" if self.count("error") else "warn" if self.count("warning") else "pass"

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    def as_json(self) -> dict[str, object]:
        return {
            "schema": JSON_SCHEMA,
            "target": self.target,
            "board": self.board.name,
            "verdict": self.verdict,
            "findings": [finding.as_json() for finding in self.findings],
        }


def one_per_cause(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    causes: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        key = (finding.rule, finding.severity, finding.cause or finding.message, finding.waiver)
        causes.setdefault(key, []).append(finding)
    merged = map(_merged, causes.values())
    return tuple(sorted(merged, key=lambda finding: SEVERITIES.index(finding.severity)))


def _merged(same: list[Finding]) -> Finding:
    paths = tuple(dict.fromkeys(finding.path for finding in same))
    packages = tuple(dict.fromkeys(finding.package for finding in same))
    return replace(same[0], other_paths=paths[1:], other_packages=tuple(filter(None, packages[1:])))
