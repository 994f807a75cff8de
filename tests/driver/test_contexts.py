"""What contexts keep to themselves. The probe api-contexts has a GPU's answers to the calls."""

import pytest
from driver.support import place, program
from harness import ENGINES_AND_MOCK, run
from markers import place_of

MISTAKES = {
    "other_context": ("invalid-handle", "belongs to another context"),
    "after_reset": ("use-after-reset", "cudaDeviceReset"),
    "runtimes_memory": ("use-after-reset", "cuCtxDestroy"),
}


@pytest.mark.parametrize("engine", ENGINES_AND_MOCK)
@pytest.mark.parametrize("name", ["survives_a_reset", "guards_outlive_a_neighbour"])
def test_contexts_end_one_by_one(name, engine):
    result = run(program("contexts.cu"), name, engine=engine)
    result.assert_ok()


@pytest.mark.parametrize("engine", ENGINES_AND_MOCK)
def test_contexts_come_and_go(engine):
    """More than there are numbers for contexts, but a GPU takes most of a second for each."""
    rounds = "3" if engine == "gpu" else "300"
    run(program("contexts.cu"), "comes_and_goes", rounds, engine=engine).assert_ok()


@pytest.mark.parametrize("name", ["starts_one_device", "has_own_peers"])
def test_two_devices(name):
    result = run(program("contexts.cu"), name, options=["--gpus", "2"])
    result.assert_ok()


@pytest.mark.parametrize("engine", ENGINES_AND_MOCK)
@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_with_contexts(name, engine):
    kind, words = MISTAKES[name]
    result = run(program("contexts.cu"), name, engine=engine)
    assert result.kinds == [kind], result.stderr
    assert place_of(result.findings[0]["where"]) == place("contexts.cu", name)
    assert words in " ".join(result.stderr.split())


@pytest.mark.parametrize("engine", ENGINES_AND_MOCK)
def test_a_kernel_that_a_created_context_never_awaits_is_checked(engine):
    result = run(program("contexts.cu"), "overflows_at_exit", engine=engine)
    assert result.kinds == ["out-of-bounds"], result.stderr
