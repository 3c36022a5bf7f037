"""flipwatch.yaml, cases and baselines as validated models, with problems at their file and line."""

from flipwatch.suite.baselines import write_baselines
from flipwatch.suite.fingerprints import fingerprint, settings_digest, subject_digests
from flipwatch.suite.load import load_suite
from flipwatch.suite.suite import Suite, SuiteCase, overlay

__all__ = [
    "Suite",
    "SuiteCase",
    "fingerprint",
    "load_suite",
    "overlay",
    "settings_digest",
    "subject_digests",
    "write_baselines",
]
