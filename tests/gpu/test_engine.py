"""The GPU engine, on a GPU and on the mock where the CPU engine runs the guarded PTX."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import DEBUG, NVCC, TESTS, build, needs_gpu, run
from markers import line_of

ILLEGAL = "cudaErrorIllegalAddress"
SURVIVED = "cudaSuccess"

# Each mistake's kind, and what the program then hears from CUDA.
MISTAKES = {
    "loop": ("out-of-bounds", SURVIVED),
    "later": ("out-of-bounds", SURVIVED),
    "exit": ("out-of-bounds", ""),
    "far": ("out-of-bounds", ILLEGAL),
    "null": ("null-pointer", ILLEGAL),
    "gather": ("out-of-bounds", SURVIVED),
    "graph": ("use-after-free", ILLEGAL),
    "async_free": ("use-after-free", ILLEGAL),
    "pinned": ("out-of-bounds", SURVIVED),
    "loaded": ("out-of-bounds", SURVIVED),
    "loaded_freed": ("use-after-free", ILLEGAL),
    "loaded_host": ("host-pointer-on-device", ILLEGAL),
    "choice": ("out-of-bounds", SURVIVED),
    "function": ("out-of-bounds", SURVIVED),
    "function_shared": ("out-of-bounds", SURVIVED),
    "function_local": ("out-of-bounds", SURVIVED),
    "dynamic_shared": ("out-of-bounds", SURVIVED),
    "constant": ("out-of-bounds", SURVIVED),
    "variable": ("out-of-bounds", SURVIVED),
    "parameter": ("out-of-bounds", SURVIVED),
    "misaligned": ("misaligned", "cudaErrorMisalignedAddress"),
    "assertion": ("device-assert", "cudaErrorAssert"),
    "trap": ("device-assert", "cudaErrorLaunchFailure"),
}
BUILDS = {"optimised": DEBUG, "debug": ("-g", "-G"), "linked": (*DEBUG, "-rdc=true")}


def card():
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    return subprocess.check_output(query, text=True).strip().replace(".", "")


def correct_program(stage, flavour):
    architecture = card() if stage == "device" else "90"
    return build("gpu/correct.cu", flags=(*BUILDS[flavour], f"-arch=sm_{architecture}"))


def on_gpu(test):
    return pytest.mark.gpu(needs_gpu(test))


@pytest.fixture(params=["mock", pytest.param("device", marks=[pytest.mark.gpu, needs_gpu])])
def stage(request):
    return request.param


def run_on(stage, *command, debug=(), options=()):
    words = [*debug, "validate", *(["mock"] if stage == "mock" else [])]
    return run(*command, engine="gpu", options=options, env={"CULPRIT_DEBUG": ",".join(words)})


def lines_marked(name, mark):
    lines = (TESTS / "gpu/mistakes.cu").read_text().splitlines()
    pattern = rf"// (\w+, )*{name}(, \w+)*{mark}$"
    return {number for number, line in enumerate(lines, 1) if re.search(pattern, line)}


# -G reads a pair as two ints, and a parameter through an address that belongs to no object.
BUILT = [(name, "optimised") for name in MISTAKES]
BUILT += [(name, "debug") for name in MISTAKES if name not in ("misaligned", "parameter")]


@pytest.mark.parametrize(("name", "flavour"), BUILT)
def test_mistake_is_found_at_its_line_and_launch(stage, name, flavour):
    kind, answer = MISTAKES[name]
    done = run_on(stage, build("gpu/mistakes.cu", flags=BUILDS[flavour]), name)
    assert (done.kinds, done.stdout.strip()) == ([kind], answer), done.stdout + done.stderr
    [finding] = done.findings
    assert {finding["where"]["line"]} == lines_marked(name, ": here")
    assert lines_marked(name, " cites") <= {note.get("line") for note in finding["notes"]}
    if answer == SURVIVED:
        assert "the mock saw" not in done.stderr, "the bad access was carried out"


@pytest.mark.parametrize("name", ["loop", "function_shared", "constant", "dynamic_shared"])
def test_both_engines_explain_alike(stage, name):
    program = build("gpu/mistakes.cu")
    [on_cpu], [guarded] = run(program, name).findings, run_on(stage, program, name).findings
    assert (guarded["message"], guarded["help"]) == (on_cpu["message"], on_cpu["help"])


@pytest.mark.parametrize("flavour", BUILDS)
@pytest.mark.parametrize("debug", [["proofs"], ["proofs", "no-proofs"]], ids=["proved", "guarded"])
def test_correct_programs_run_guarded_and_clean(stage, flavour, debug):
    program = correct_program(stage, flavour)
    done = run_on(stage, program, debug=debug, options=["--require-checked", "."])
    done.assert_clean()
    assert done.stdout == "ok\n"
    assert "unguarded" not in done.stderr and "the mock saw" not in done.stderr, done.stderr


@pytest.mark.parametrize("flavour", ["optimised", "debug"])
def test_correct_programs_are_clean_under_all_checks(stage, flavour):
    done = run_on(stage, correct_program(stage, flavour), options=["--check", "all"])
    done.assert_clean()
    assert done.stdout == "ok\n"


def test_an_allocation_is_reached_by_its_offset_from_another(stage):
    program = build("probes/ptx-offsets.cu", flags=(*DEBUG, "-arch=compute_80", "-lcuda"))
    done = run_on(stage, program)
    assert done.stdout == (TESTS / "probes/ptx-offsets.expected").read_text()
    done.assert_clean()


def test_a_safe_launch_needs_no_guard():
    done = run_on("mock", build("gpu/mistakes.cu"), "later", debug=["proofs"])
    assert re.findall(r"needs (\d+) of", done.stderr) == ["0", "1"]


@pytest.mark.parametrize("memory", ["small", "large"])
def test_a_graphs_proof_ends_with_its_memory(memory):
    done = run_on("mock", build("gpu/stale_graph.cu"), memory)
    assert done.kinds == ["use-after-free"], done.stderr
    assert done.findings[0]["where"]["line"] == line_of("store", TESTS / "gpu/stale_graph.cu")


@pytest.mark.parametrize("memory", ["other", "own"])
def test_a_graphs_proof_outlasts_other_frees(memory):
    done = run_on("mock", build("gpu/stale_graph.cu"), memory, debug=["proofs"])
    done.assert_clean()
    assert re.findall(r"needs (\d+) of", done.stderr) == ["0"]


@pytest.mark.parametrize("flavour", ["optimised", "debug"])
def test_ptxas_accepts_the_guarded_ptx(flavour, tmp_path):
    program = correct_program("mock", flavour)
    done = run_on("mock", program, debug=["guards", "no-proofs"])
    units = re.findall(r"// guarded PTX\n(.*?)// end of guarded PTX", done.stderr, re.S)
    assert len(units) > 5
    ptxas = Path(shutil.which(NVCC)).resolve().with_name("ptxas")
    for unit in units:
        (tmp_path / "unit.ptx").write_text(unit)
        subprocess.run([ptxas, "-arch=sm_90", "unit.ptx"], cwd=tmp_path, check=True)


def test_a_kernel_that_is_not_selected_runs_unguarded(stage):
    options = ["--kernel", "gather", "--require-checked", "fill"]
    done = run_on(stage, build("gpu/mistakes.cu"), "pinned", options=options)
    assert set(done.kinds) == {"unchecked"} and done.status != 0 and "fill" in done.stderr


def test_the_quarantine_makes_room_in_a_pool_and_is_not_counted(stage):
    run_on(stage, build("gpu/quarantine.cu"), "pool").assert_ok()


def test_the_quarantine_makes_room_on_the_device():
    """Only the mock's memory is this test's alone."""
    run_on("mock", build("gpu/quarantine.cu"), "device").assert_ok()


@on_gpu
def test_a_program_without_ptx_runs_as_it_is():
    machine_code = f"arch=compute_{card()},code=sm_{card()}"
    program = build("gpu/correct.cu", flags=("-gencode", machine_code))
    done = run(program, engine="gpu")
    assert (done.stdout, done.kinds) == ("ok\n", ["unchecked"])
    assert "unguarded" in done.stderr and "-gencode" in done.stderr


@on_gpu
def test_kernels_beside_cublas():
    program = build("gpu/with_cublas.cu", flags=(*DEBUG, "-lcublas"))
    done = run(program, engine="gpu")
    done.assert_clean()
    assert done.stdout == subprocess.check_output([program], text=True)
    assert run(program, "overflow", engine="gpu").kinds == ["out-of-bounds"]


@on_gpu
def test_pytorch_training_step():
    pytest.importorskip("torch")
    command = [sys.executable, TESTS / "gpu/training_step.py"]
    done = run(*command, engine="gpu")
    done.assert_clean()
    assert done.stdout == subprocess.check_output(command, text=True)


@on_gpu
def test_objects_that_were_linked_for_an_older_gpu_are_linked_again():
    program = build("cases/tail-threads-without-guard.cu", flags=(*DEBUG, "-rdc=true"))
    assert run(program, engine="gpu").kinds == ["out-of-bounds"]
