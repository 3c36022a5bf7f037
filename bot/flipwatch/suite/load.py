"""Load a suite from its folder."""

from dataclasses import replace
from pathlib import Path

from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.baseline_files import check_baselines, read_baselines
from flipwatch.suite.case_files import read_cases
from flipwatch.suite.config_file import check_table_cases, find_config, read_config
from flipwatch.suite.suite import Suite
from flipwatch.suite.trust import guarded_case, with_trusted


def load_suite(path: Path, *, trusted_config: Path | None = None) -> Suite:
    """`path` is the suite's folder or its flipwatch.yaml. Raises UsageError with every problem."""
    config_path = find_config(Path(path))
    root = config_path.parent.resolve()
    config_file = read_config(config_path, config_path.name, root)
    config, documents = config_file.config, [config_file.document]
    if trusted_config is not None:
        trusted_path = find_config(Path(trusted_config))
        trusted = read_config(trusted_path, str(trusted_path), None)
        config = with_trusted(config, trusted.config, trusted_path.parent)
        documents.append(trusted.document)

    suite = Suite.in_memory(root, config)
    case_files = read_cases(suite, config_file)
    cases = [file.entry for file in case_files]
    warnings: list[Problem] = []
    if config.skills:
        from flipwatch.suite.skills import read_skills

        skills = read_skills(suite, config_file)
        cases, warnings = cases + skills.cases, skills.warnings
        suite = replace(suite, hidden=tuple(dict.fromkeys(skills.hidden)))
    if trusted_config is not None:
        cases = [guarded_case(case) for case in cases]
    suite = suite.with_cases(sorted(cases, key=lambda case: case.id))

    baseline_files = read_baselines(root)
    tags = (tag for case in cases for tag in case.case.tags)
    warnings += check_table_cases(config_file, suite.cases, tags)
    warnings += [warning for file in case_files for warning in file.warnings]
    warnings += check_baselines(suite, baseline_files)
    documents += [file.document for file in case_files]
    documents += [file.document for file in baseline_files]
    problems = [
        problem
        for document in documents
        for problem in sorted(document.problems, key=lambda problem: problem.line or 0)
    ]
    if problems:
        raise UsageError(*problems)
    baselines = {file.id: file.agents for file in baseline_files}
    return replace(suite, baselines=baselines, warnings=warnings)
