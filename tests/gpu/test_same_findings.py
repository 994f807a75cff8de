"""Mistakes that both engines explain alike, the GPU engine under `--check all`."""

import pytest
from harness import DEBUG, build, run
from markers import Markers

SOURCES = ["gpu/pinned.cu"]
FLAGS = (*DEBUG, "-arch=sm_90")
ALL = ["--check", "all"]


def scenarios_of(*sources):
    return [
        pytest.param(source, name, markers, id=name)
        for source in sources
        for name, markers in Markers.of(source).scenarios()
    ]


def run_scenario(source, engine, *arguments, options=ALL):
    program = build(source, flags=FLAGS)
    env = {"CULPRIT_DEBUG": "validate"}
    return run(program, *arguments, engine=engine, options=options, env=env)


@pytest.mark.parametrize("engine", ["cpu", "mock", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("source", "name", "markers"), scenarios_of(*SOURCES))
def test_scenario_and_its_repair(source, name, markers, engine):
    run_scenario(source, engine, name, "fixed").assert_ok()
    if markers.expected():
        markers.assert_explained(run_scenario(source, engine, name))


def test_the_host_is_not_watched_by_default():
    run_scenario("gpu/pinned.cu", "mock", "download_read_too_early", options=[]).assert_ok()
