"""Which agents `flipwatch audit` looks at."""

import pytest

from flipwatch.audit.run import open_audit
from tests.support.project import Project


@pytest.mark.parametrize(
    ("tags", "named", "audited"),
    [
        ({"a": [], "b": ["slow"]}, [], {"a"}),
        ({"a": ["audit"], "b": ["slow"]}, [], {"a"}),
        ({"a": [], "b": ["slow"]}, ["b"], {"b"}),
        ({"b": ["slow"]}, [], {"b"}),
    ],
)
def test_only_tags_leave_an_agent_out_unless_it_is_the_one_meant(tmp_path, tags, named, audited):
    project = Project(tmp_path)
    project.config(agents={name: {"cli": "claude", "only_tags": own} for name, own in tags.items()})
    project.commit()
    suite, _ = open_audit(project.root, named, uncontained=False)
    assert {name for case in suite.cases for name in suite.agents_for(case)} == audited
