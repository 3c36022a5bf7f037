"""One agent's facts as a file with a line for each, so that its diff reads as what changed.

The head has the circumstances of the first facts. A line names only those in which it differs.
"""

from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import BeforeValidator, ConfigDict, Field

from flipwatch.model.base import Record, as_data
from flipwatch.model.baseline import BASELINE_FORMAT, Baseline, Kind
from flipwatch.suite.suite import id_from
from flipwatch.suite.yaml_data import Document
from flipwatch.suite.yaml_models import validate

SUBJECT = "the setup"


class Circumstances(Record):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    version: str | None = None
    launch_revision: int | None = None
    setup: str | None = None


class FactLine(Circumstances):
    outcome: str = Field(alias="is", min_length=1)
    action: str | None = None


def _line(value: Any) -> Any:
    return {"is": value} if isinstance(value, str) else value


class FactFile(Circumstances):
    format: int = BASELINE_FORMAT
    facts: dict[str, Annotated[FactLine, BeforeValidator(_line)]]


def read_facts(document: Document, kind: Kind) -> dict[tuple[str, str], Baseline]:
    stored = validate(document, FactFile)
    agent = unquote(id_from(document.name).rpartition("/")[2])
    if stored is None:
        return {}
    return {
        (f"{kind.name}/{name}", agent): _baseline(kind, stored, line)
        for name, line in stored.facts.items()
    }


def _baseline(kind: Kind, head: FactFile, line: FactLine) -> Baseline:
    own, setup = line.model_extra or {}, line.setup or head.setup
    return Baseline(
        kind=kind.name,
        expected=line.outcome,
        version=line.version or head.version,
        launch_revision=line.launch_revision or head.launch_revision,
        subject={SUBJECT: setup} if setup else {},
        figures={key: as_data(own[key]) for key in kind.fact_keys if key in own},
        action=line.action,
    )


def circumstances(baseline: Baseline) -> dict[str, Any]:
    values = (baseline.version, baseline.launch_revision, baseline.subject.get(SUBJECT))
    pairs = zip(Circumstances.model_fields, values, strict=True)
    return {key: value for key, value in pairs if value}
