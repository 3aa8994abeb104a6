# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A pytest plug-in whose `lab` fixture gives a test guests with RDMA devices.

See Documentation/lab-tests.rst. It only calls the lab's command, so any Python 3.10 can run it.
"""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

DEFAULT_TIMEOUT = 300
POLL_SECONDS = 0.1

# A string is given to `sh -c`. A sequence is a program and its arguments.
Command = str | Sequence[str]


class LabFailure(AssertionError):
    """A command or a wait has failed, or the lab has found a fault."""


def as_options(options: Mapping[str, object]) -> list[str]:
    """nodes=3, iommu=True, env=["A=1", "B=2"] become --nodes=3 --iommu --env=A=1 --env=B=2."""
    words = []
    for name, given in sorted(options.items()):
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                words.append(flag)
            elif value is not False and value is not None:
                words.append(f"{flag}={value}")
    return words


def wait_until(condition: Callable[[], object], timeout: float, what: Callable[[], str]) -> None:
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise LabFailure(f"waited {timeout} s in vain for {what()}")
        time.sleep(POLL_SECONDS)


@dataclasses.dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    def of(self, node: "Node") -> str:
        """One node's standard output, from a command that ran on several."""
        return "".join(re.findall(rf"^\[{node.name}\] (.*\n)", self.stdout, re.M))


class Job:
    """A call of the lab's command, which runs while the test goes on."""

    def __init__(self, lab: "Lab", words: Sequence[str]) -> None:
        self.words = words
        self.files = [tempfile.TemporaryFile() for _ in ("stdout", "stderr")]
        self.process = subprocess.Popen([lab.program, *words], cwd=lab.cwd, env=lab.env,
                                        stdin=subprocess.DEVNULL, stdout=self.files[0],
                                        stderr=self.files[1])
        self.result: Result | None = None

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> list[str]:
        """Standard output and standard error, so far."""
        if self.result:
            return [self.result.stdout, self.result.stderr]
        return [os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")
                for fd in (file.fileno() for file in self.files)]

    def __str__(self) -> str:
        return "\n".join([f"`lab {' '.join(self.words)}`", *filter(None, self.output())])

    def wait(self, check: bool = True) -> Result:
        __tracebackhide__ = True
        if not self.result:
            self.result = Result(self.process.wait(), *self.output())
            for file in self.files:
                file.close()
        if check and self.result.status:
            raise LabFailure(f"exit status {self.result.status} from {self}")
        return self.result

    def wait_for(self, pattern: str, timeout: float = 60) -> None:
        """Wait until its output matches the regular expression."""
        __tracebackhide__ = True

        def has_printed() -> bool:
            ended = not self.running
            if any(re.search(pattern, text, re.M) for text in self.output()):
                return True
            if ended:
                raise LabFailure(f"it ended without printing {pattern!r}: {self}")
            return False

        wait_until(has_printed, timeout, lambda: f"{pattern!r} from {self}")

    def stop(self) -> Result:
        self.process.terminate()
        return self.wait(check=False)


class Node:
    def __init__(self, lab: "Lab", name: str, address: str) -> None:
        self.lab = lab
        self.name = name
        self.address = address

    def __repr__(self) -> str:
        return self.name

    def start(self, command: Command, timeout: int = DEFAULT_TIMEOUT) -> Job:
        return self.lab.start_on(self.name, command, timeout)

    def run(self, command: Command, check: bool = True, timeout: int = DEFAULT_TIMEOUT) -> Result:
        __tracebackhide__ = True
        return self.start(command, timeout).wait(check)

    def wait_until(self, command: Command, timeout: int = 60) -> None:
        """Repeat the command until it succeeds."""
        __tracebackhide__ = True
        tries: list[Job] = []

        def succeeds() -> bool:
            tries[:] = [self.start(command, timeout)]
            return not tries[0].wait(check=False).status

        wait_until(succeeds, timeout, lambda: str(tries[0]))

    def inject(self, action: str, **options: object) -> None:
        """Add a fault rule, as in inject("drop", rate="5%", peer=other_node)."""
        self.lab.call("ctl", "fault", "add", self.name, action, *as_options(options))

    def kill(self) -> None:
        self.lab.call("kill", self.name)

    def boot(self) -> None:
        self.lab.call("start", self.name)


class Lab:
    def __init__(self, program: str, options: list[str], cwd: Path, logs: Path) -> None:
        self.program = program
        self.options = options
        self.cwd = cwd
        self.logs = logs
        # Not under pytest's temporary directory, whose name is too long for a socket's.
        self.directory = tempfile.mkdtemp(prefix="verbena-")
        self.env = os.environ | {"VERBENA_LAB": self.directory,
                                 "VERBENA_LAB_OWNER": str(os.getpid())}
        self.jobs: list[Job] = []
        self.nodes: list[Node] = []

    def call(self, *words: str, check: bool = True) -> Result:
        """Run any action of the lab's command, as in call("unplug", "0")."""
        __tracebackhide__ = True
        return Job(self, words).wait(check)

    def status(self) -> Any:
        return json.loads(self.call("status", "--json").stdout)

    def start_on(self, names: str, command: Command, timeout: int) -> Job:
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        self.jobs.append(Job(self, ["exec", f"--timeout={timeout}", names, "--", *map(str, argv)]))
        return self.jobs[-1]

    def start(self, command: Command, on: Iterable[Node] | None = None,
              timeout: int = DEFAULT_TIMEOUT) -> Job:
        """Start the command on those nodes, or on all that are running."""
        names = "all" if on is None else "".join(f"{node.name}," for node in on)
        return self.start_on(names, command, timeout)

    def run(self, command: Command, on: Iterable[Node] | None = None, check: bool = True,
            timeout: int = DEFAULT_TIMEOUT) -> Result:
        __tracebackhide__ = True
        return self.start(command, on, timeout).wait(check)

    def partition(self, *groups: Node | Iterable[Node]) -> None:
        members = ([group] if isinstance(group, Node) else group for group in groups)
        self.call("partition", *(",".join(node.name for node in group) for group in members))

    def heal(self) -> None:
        self.call("heal")

    def up(self) -> None:
        self.call("up", f"--artifacts={self.logs}", *self.options)
        self.nodes = [Node(self, node["name"], node["address"]) for node in self.status()["nodes"]]

    def stop_jobs(self) -> None:
        while self.jobs:
            self.jobs.pop().stop()

    def restore(self) -> None:
        """Undo a test's partitions, fault rules, ports taken down, and kills."""
        status = self.status()
        if status["adapters"]:
            self.heal()
            self.call("ctl", "fault", "del", "--all")
            for port in json.loads(self.call("ctl", "status", "--json").stdout)["ports"]:
                if not port["up"]:
                    self.call("ctl", "port", "up", port["name"])
        for node in status["nodes"]:
            if node["state"] != "running":
                self.call("start", node["name"])

    def down(self) -> None:
        self.stop_jobs()
        self.call("down", check=False)
        shutil.rmtree(self.directory, ignore_errors=True)


class LabCache:
    """Keeps the last test's lab up, for the next test that asks for the same options."""

    def __init__(self, config: pytest.Config, directories: pytest.TempPathFactory) -> None:
        self.config = config
        self.directories = directories
        self.lab: Lab | None = None

    def get(self, options: list[str]) -> Lab:
        if self.lab and self.lab.options == options:
            try:
                self.lab.restore()
                return self.lab
            except LabFailure:
                pass  # The last test left it beyond repair, so boot another.
        self.discard()
        lab = Lab(self.config.getoption("lab_command"), options, self.config.rootpath,
                  self.directories.mktemp("lab"))
        try:
            lab.up()
        except BaseException:
            lab.down()
            raise
        self.lab = lab
        return lab

    def discard(self) -> None:
        if self.lab:
            self.lab.down()
        self.lab = None


FAILED = pytest.StashKey[bool]()


def marked_options(item: pytest.Item) -> dict[str, Any]:
    """The arguments of all its `lab` marks. A function's override its module's."""
    marks = reversed(list(item.iter_markers("lab")))
    return {name: value for mark in marks for name, value in mark.kwargs.items()}


def pytest_addoption(parser: pytest.Parser) -> None:
    beside = Path(__file__).resolve().with_name("lab")
    parser.addoption("--lab-command", default=str(beside) if beside.exists() else "verbena-lab",
                     metavar="PATH", help="Verbena's lab command")
    parser.addoption("--lab-option", action="append", default=[], metavar="OPTION",
                     help="one more option for every lab, as in --lab-option=--device=rxe")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "lab(**options): the options of `lab up`, as in nodes=3")


@pytest.fixture(scope="session")
def lab_cache(pytestconfig: pytest.Config,
              tmp_path_factory: pytest.TempPathFactory) -> Iterator[LabCache]:
    cache = LabCache(pytestconfig, tmp_path_factory)
    yield cache
    cache.discard()


@pytest.fixture
def lab(request: pytest.FixtureRequest, lab_cache: LabCache) -> Iterator[Lab]:
    """Booted guests with RDMA devices, as the test's `lab` mark describes them."""
    options = marked_options(request.node)
    options.pop("require_rdma", None)
    reuse = options.pop("reuse", True)
    if not reuse:
        lab_cache.discard()
    running = lab_cache.get(as_options(options) + request.config.getoption("lab_option"))
    yield running
    running.stop_jobs()
    if not reuse or request.node.stash.get(FAILED, True):
        lab_cache.discard()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Judge the lab as part of the test, so that a fault is a failure and not a teardown error."""
    __tracebackhide__ = True
    running = getattr(item, "funcargs", {}).get("lab")
    if not isinstance(running, Lab):
        return (yield)
    before = running.status()["rdma"]["packets"]
    try:
        yield
    finally:
        verdict = running.call("check", check=False)
        item.add_report_section("call", "lab", f"{verdict.stderr}the logs are in {running.logs}")
    if verdict.status:
        raise LabFailure(verdict.stderr)
    traffic = running.status()["rdma"]
    if marked_options(item).get("require_rdma", True) and traffic["packets"] == before:
        raise LabFailure("the test moved no RDMA; if it is not meant to, mark it with "
                         f"lab(require_rdma=False). Since the boot: {traffic['text']}")
    item.stash[FAILED] = False
