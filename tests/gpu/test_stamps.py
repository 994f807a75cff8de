"""An access that can meet no other's stamp leaves none."""

import pytest
from harness import build, run


@pytest.mark.parametrize("name", ["reduction", "called_function"])
def test_kernel_gets_no_stamps(name):
    program = build("gpu/stamps.cu")
    env = {"CULPRIT_DEBUG": "proofs,guards"}
    done = run(program, name, engine="mock", options=["--check", "all"], env=env)
    done.assert_ok()
    assert " guards\n" in done.stderr
    assert "call culprit_race_stamp" not in done.stderr
    assert ("// guarded PTX" in done.stderr) == (name == "called_function")
