"""A trial's evidence folder."""

import hashlib
import re
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from flipwatch.model.errors import Problem, UsageError
from flipwatch.model.evidence import EVIDENCE_FORMAT, Evidence
from flipwatch.model.script import ModelRequest
from flipwatch.model.trial import TrialKey
from flipwatch.sandbox import Secrets


def evidence_path(key: TrialKey) -> str:
    """Where a trial's evidence goes, from the run's folder."""
    leaf = f"{key.variant}-{key.number}" if key.variant else str(key.number)
    return "/".join(["evidence", *map(_folder_name, (key.case, key.agent, leaf))])


def _folder_name(name: str) -> str:
    """Artifact uploads refuse some characters, such as the colon in `grok:grok-4.5`."""
    safe = re.sub(r"[^\w.+-]|^\.", "_", name)[:60]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def write_evidence(folder: Path, evidence: Evidence, secrets: Secrets) -> None:
    # Masked once more, since an adapter may have joined a secret from several events.
    data = to_json(evidence, by_alias=False, exclude={"requests"}, exclude_none=True)
    (folder / "evidence.json").write_bytes(secrets.mask_bytes(data))
    if evidence.requests is not None:
        with (folder / "requests.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(secrets.mask(r.model_dump_json()) + "\n" for r in evidence.requests)


def read_evidence(folder: Path, *, requests: bool = True) -> Evidence | None:
    """None where the trial ended before it had any."""
    path = folder / "evidence.json"
    if not path.is_file():
        return None
    try:
        evidence = Evidence.model_validate_json(path.read_bytes())
        if evidence.format > EVIDENCE_FORMAT:
            cause = f"format {evidence.format} comes from a newer flipwatch; upgrade to read it"
            raise UsageError(Problem(cause, str(path)))
        path = folder / "requests.jsonl"
        if requests and path.is_file():
            lines = path.read_bytes().splitlines()
            evidence.requests = [ModelRequest.model_validate_json(line) for line in lines]
    except ValidationError as error:
        raise UsageError(Problem(f"damaged: {error.errors()[0]['msg']}", str(path))) from None
    return evidence
