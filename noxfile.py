"""The test suites. Each builds wheels, installs them and tests what it installed.

nox                                            # smoke
nox -s extended -- --targets gfx942 --dtypes fp16,fp8 -k conv
HIPWRIGHT_TEST_PACKAGES=torch nox              # PyTorch's tests are skipped without it
"""

import argparse
import os
import shutil
from pathlib import Path

import nox

nox.options.sessions = ["smoke"]

PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = PROJECT["project"]["optional-dependencies"]
REQUIREMENTS = [*PROJECT["project"]["dependencies"], *EXTRAS["build"], *EXTRAS["plot"]]
RELEASE_TOOLS = nox.project.dependency_groups(PROJECT, "release")
DEFAULT_DTYPES = "fp16,bf16,fp8,bf8"
ALL_DTYPES = f"{DEFAULT_DTYPES},fp32,int8"


def install_checkout(session: nox.Session, for_hopper: bool) -> None:
    """The checkout's hipwright and its tools, with no kernels."""
    session.install(
        *REQUIREMENTS,
        *EXTRAS["ptxas"] * for_hopper,
        *nox.project.dependency_groups(PROJECT, "test"),
        *os.environ.get("HIPWRIGHT_TEST_PACKAGES", "").split(),
    )
    session.install("--no-build-isolation", "--no-deps", "-Cwheel.cmake=false", "--editable", ".")


def install_wheels(session: nox.Session, targets: str, dtypes: str) -> None:
    """Builds the default recipe with the checkout's hipwright, which the wheels then replace."""
    install_checkout(session, "sm" in targets.lower() or Path("/dev/nvidiactl").exists())
    wheels = Path(session.create_tmp(), "wheels")
    shutil.rmtree(wheels, ignore_errors=True)
    session.run(
        *("hipwright", "build", "recipes/default.toml", "--targets", targets, "--dtypes", dtypes),
        *("--output", wheels, "--build-dir", f"build/nox-{session.name}"),
    )
    session.install("--force-reinstall", "--no-deps", *map(str, wheels.iterdir()))


def run_suite(session: nox.Session, targets: str, dtypes: str, *pytest_arguments: str) -> None:
    """After `--`, --targets and --dtypes narrow the build and the tests. The rest is pytest's."""
    parser = argparse.ArgumentParser(prog=f"nox -s {session.name} --", allow_abbrev=False)
    parser.add_argument("--targets", default=targets)
    parser.add_argument("--dtypes", default=dtypes)
    chosen, rest = parser.parse_known_args(session.posargs)
    install_wheels(session, chosen.targets, chosen.dtypes)
    selection = (f"--targets={chosen.targets}", f"--dtypes={chosen.dtypes}")
    session.run("pytest", *selection, *pytest_arguments, *rest, env={"OPENBLAS_NUM_THREADS": "1"})


@nox.session
def smoke(session: nox.Session) -> None:
    """Every family on the simulators of one CDNA and one RDNA target."""
    run_suite(session, "gfx942,gfx1100", DEFAULT_DTYPES, "-nauto", "tests/unit", "tests/smoke")


@nox.session
def extended(session: nox.Session) -> None:
    """Every AMD generation and dtype, large problems, planted bugs and ways to install."""
    session.install(*RELEASE_TOOLS)
    targets = "gfx942,gfx1100,gfx908,gfx90a,gfx950,gfx1201"
    run_suite(session, targets, ALL_DTYPES, "-nauto", "tests/smoke", "tests/extended")


@nox.session(venv_params=["--system-site-packages"])
def gpu(session: nox.Session) -> None:
    """This machine's GPUs, with the PyTorch that is already installed for them."""
    run_suite(session, "native", ALL_DTYPES, "tests/gpu")


@nox.session(venv_params=["--system-site-packages"])
def bench(session: nox.Session) -> None:
    """Times hipwright beside its peers, and rewrites docs/performance.md. Parts follow `--`."""
    session.install("triton", "pip")
    if session.posargs and set(session.posargs) <= {"builds", "loops"}:
        install_checkout(session, for_hopper=False)
    else:
        install_wheels(session, "native", DEFAULT_DTYPES)
    session.run("python", "benchmarks", *session.posargs)


@nox.session
def wheels(session: nox.Session) -> None:
    """Builds, verifies and tests the release, in dist/release. Given shards, it merges them."""
    session.install(*RELEASE_TOOLS)
    install_checkout(session, for_hopper=True)
    output = Path("dist/release")
    shutil.rmtree(output, ignore_errors=True)
    verb = "merge" if any(word.endswith(".zip") for word in session.posargs) else "build"
    places = ("--output", output, "--build-dir", "build/nox-wheels")
    session.run("hipwright", verb, "recipes/release.toml", *places, *session.posargs)
    files = sorted(map(str, output.iterdir()))
    session.run("twine", "check", "--strict", *files)
    session.install("--force-reinstall", "--no-deps", *files)
    session.run("hipwright", "verify", *files)
    session.run("hipwright", "check", env={"OPENBLAS_NUM_THREADS": "1"})


@nox.session
def lint(session: nox.Session) -> None:
    """Formatting, lints and types."""
    session.install(*REQUIREMENTS, *nox.project.dependency_groups(PROJECT, "lint"))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    sources = (path for path in Path("kernels").rglob("*") if path.suffix in (".h", ".hip", ".cpp"))
    session.run("clang-format", "--dry-run", "--Werror", *sources, log=False)
