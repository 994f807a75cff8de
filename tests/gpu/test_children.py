"""Kernels that kernels launch get guards, and the findings of the CPU engine."""

import pytest
from harness import DEBUG, assemble_guards, build, run
from markers import Markers

SCENARIOS = dict(Markers.of("gpu/children.cu").scenarios())
BUILDS = {"optimised": DEBUG, "debug": ("-g", "-G")}
LINKED = ("-rdc=true", "-arch=sm_90")
GPUS = ["mock", pytest.param("gpu", marks=pytest.mark.gpu)]


def run_scenario(engine, *arguments, flavour="optimised", debug="validate"):
    program = build("gpu/children.cu", flags=(*BUILDS[flavour], *LINKED))
    env = {"CULPRIT_DEBUG": debug}
    return run(program, *arguments, engine=engine, options=["--check", "all"], env=env)


@pytest.mark.parametrize("engine", ["cpu", *GPUS])
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_and_its_repair(name, engine):
    run_scenario(engine, name, "fixed").assert_ok()
    SCENARIOS[name].assert_explained(run_scenario(engine, name))


@pytest.mark.parametrize("engine", GPUS)
def test_a_debug_build_is_guarded_too(engine):
    done = run_scenario(engine, "child_overflows", flavour="debug")
    SCENARIOS["child_overflows"].assert_explained(done)


@pytest.mark.parametrize("flavour", BUILDS)
def test_ptxas_accepts_the_guards(flavour, tmp_path):
    done = run_scenario("mock", "child_overflows", flavour=flavour, debug="guards")
    assemble_guards(done, tmp_path, "--compile-only", "--maxrregcount=32")


@pytest.mark.parametrize("engine", GPUS)
def test_a_launch_through_a_pointer_is_told_to_be_unchecked(engine):
    done = run(build("gpu/pointer_to_child.cu", flags=(*DEBUG, *LINKED)), "step", engine=engine)
    assert (done.kinds, done.stdout) == (["unchecked"], "ok\n"), done.stderr
