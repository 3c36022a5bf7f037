"""flipwatch.yaml, cases and baselines as validated models, with problems at their file and line."""

from flipwatch.suite.baseline_files import write_baselines
from flipwatch.suite.fingerprints import fingerprint, settings_digest, subject_digests
from flipwatch.suite.load import load_suite
from flipwatch.suite.overlays import overlay
from flipwatch.suite.suite import Suite, SuiteCase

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
