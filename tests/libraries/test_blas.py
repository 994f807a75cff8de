"""Mistakes in calls of cuBLAS, on the CPU engine, on the mock of a GPU, and on a GPU."""

import pytest
from harness import DEBUG, ENGINES_AND_MOCK, build, needs_gpu, run
from markers import Markers

INVALID_VALUE, NOT_SUPPORTED = 7, 15

# The scenario's kind of finding, and words of it. A GPU finds these too.
MISTAKES = {
    "lda": ("out-of-bounds", "lda is 65, but the memory has room only for 64"),
    "short": ("out-of-bounds", "updates C through `c`, which needs 16384 bytes but has 16128"),
    "opened": ("out-of-bounds", "incx is 2"),
    "short_in_batch": ("out-of-bounds", "reads Aarray[1]"),
    "host": ("host-pointer-on-device", "reads B through `b`"),
    "host_pointers": ("host-pointer-on-device", "the device reads the array of pointers too"),
    "host_scalar": ("host-pointer-on-device", "pointer mode is CUBLAS_POINTER_MODE_DEVICE"),
    "device_scalar": ("device-pointer-on-host", "pointer mode is CUBLAS_POINTER_MODE_HOST"),
    "null": ("null-pointer", "updates C"),
    "misaligned": ("misaligned", "through `((char *)a + 2)`, which is not aligned to 4 bytes"),
    "freed": ("use-after-free", "reads A through `a`, which cudaFree has freed"),
    "dead_workspace": ("use-after-free", "its handle's workspace"),
    "stale_graph": ("use-after-free", "graph keeps the pointer"),
    "destroyed": ("invalid-handle", "which cublasDestroy destroyed"),
    "dead_stream": ("invalid-handle", "which cudaStreamDestroy destroyed"),
    "escaped": ("escaped-capture", "no replay will have it"),
}
# These make calls that the mock of cuBLAS lacks.
FURTHER = {
    "short_bias": ("out-of-bounds", "reads the bias, which needs 256 bytes but has 128"),
    "short_workspace": ("out-of-bounds", "workspaceSizeInBytes is 1048576"),
    "short_download": ("bad-host-pointer", "needs 16388 bytes but has 16384"),
}
CPU_ONLY = {
    "unwritten": ("uninitialized-read", "C is an input too unless beta is 0"),
    "race": ("stream-race", "without waiting for kernel `fill`"),
    "other_device": ("wrong-device", "which is on device 0, but it runs on device 1"),
    "overflow": ("float-overflow", "makes an infinity there from finite inputs"),
    "nan": ("nan-origin", "makes a NaN there from an infinite input"),
    "unsupported": ("unsupported", "does not have cublasLoggerConfigure"),
}


def program():
    return build("libraries/blas_mistakes.cu", flags=(*DEBUG, "-lcublas", "-lcublasLt"))


def mock_cublas_environment():
    name = "libcublas.so.13"
    flags = ("-shared", "-fPIC", f"-Wl,-soname,{name},--default-symver")
    mock = build("libraries/mock_cublas.c", flags=flags, compiler="gcc", name=name)
    return {"LD_LIBRARY_PATH": str(mock.parent)}


def on_mock(scenario):
    return run(program(), scenario, engine="mock", env=mock_cublas_environment())


def assert_explained(done, scenario):
    kind, words = {**MISTAKES, **FURTHER, **CPU_ONLY}[scenario]
    assert done.kinds == [kind], done.stderr
    assert words in done.stderr


@pytest.mark.parametrize("scenario", ["finite", "given_nan", "given_infinity"])
def test_a_call_that_only_spreads_nans_draws_no_warning(scenario):
    run(program(), scenario).assert_clean()


@pytest.mark.parametrize("scenario", [*MISTAKES, *FURTHER, *CPU_ONLY])
def test_mistake_is_explained(scenario):
    assert_explained(run(program(), scenario, options=["--check", "all", "--gpus", "2"]), scenario)


@pytest.mark.parametrize("scenario", MISTAKES)
def test_mistake_is_explained_before_a_real_library(scenario):
    assert_explained(on_mock(scenario), scenario)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("scenario", [*MISTAKES, *FURTHER])
def test_mistake_is_explained_on_a_gpu(scenario):
    assert_explained(run(program(), scenario, engine="gpu"), scenario)


@pytest.mark.parametrize("scenario", ["right", "alpha_vector"])
def test_only_what_is_read_must_be_written(scenario):
    done = run(program(), scenario, options=["--check", "all"])
    done.assert_clean()
    assert done.stdout == "status 0\n"


def test_real_library_gets_right_calls_and_not_wrong_ones():
    assert on_mock("none").stdout == "reached cublasSgemm_v2\nstatus 0\n"
    assert on_mock("short").stdout == f"status {INVALID_VALUE}\n"


def test_call_without_a_routine_is_said_to_go_unchecked():
    done = on_mock("unsupported")
    assert done.stdout == "reached cublasLoggerConfigure\nstatus 0\n"
    assert "some calls went to cuBLAS unchecked" in done.stderr


def test_missing_cpu_library_is_named(tmp_path):
    (tmp_path / "libopenblas.so.0").touch()
    done = run(program(), "none", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert (done.kinds, done.stdout) == (["unsupported"], f"status {NOT_SUPPORTED}\n")
    assert "apt install libopenblas0" in done.stderr


# ---- Stream races and unwritten memory around the calls, on both engines ----

SOURCE = "libraries/blas_order.cu"
SCENARIOS = {name: m for name, m in Markers.of(SOURCE).scenarios() if name != "unknown_call"}
CORRECT = [
    "host_result_is_a_wait",
    "matrix_scaled_by_zero_is_not_read",
    "batch_writes_through_pointers",
]
GIVEN_UP = "stream races and unwritten memory were not looked for"


def run_scenario(engine, *arguments):
    program = build(SOURCE, flags=(*DEBUG, "-lcublas"))
    env = mock_cublas_environment() if engine == "mock" else None
    return run(program, *arguments, engine=engine, options=["--check", "all"], env=env)


@pytest.mark.parametrize("engine", ENGINES_AND_MOCK)
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_and_its_repair(name, engine):
    if name not in CORRECT:
        SCENARIOS[name].assert_holds(run_scenario(engine, name))
    repaired = run_scenario(engine, name, "fixed")
    repaired.assert_clean()
    assert GIVEN_UP not in repaired.stderr


def test_call_without_a_routine_may_write_only_what_exists():
    done = run_scenario("mock", "unknown_call", "cublasLoggerConfigure")
    assert done.kinds == ["uninitialized-read"], done.stderr
    assert "bytes 0 to 511" in done.findings[0]["message"]


@pytest.mark.parametrize(
    "symbol", ["cublasSgemm", "cublasUndeclaredStart", "cublasNewerThanOurHeaders"]
)
def test_work_past_the_headers_ends_the_checks_and_that_is_told(symbol):
    done = run_scenario("mock", "unknown_call", symbol)
    done.assert_clean()
    assert GIVEN_UP in done.stderr
