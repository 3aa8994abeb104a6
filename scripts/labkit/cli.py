# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line of scripts/lab."""

import argparse
import hashlib
import os
import signal
import sys
import termios
import tty
from pathlib import Path

from . import SCRIPTS, LabError, client, frames, options, remains, say
from .options import Options
from .tools import use_root_tools


def labs() -> Path:
    """A private place with a short name, for sockets. It is the same inside the root."""
    path = Path(os.environ.get("VERBENA_LABS", f"/tmp/verbena-{os.getuid()}"))
    path.mkdir(mode=0o700, exist_ok=True)
    if path.lstat().st_uid != os.getuid():
        raise LabError(f"{path} belongs to another user; set VERBENA_LABS to a private directory")
    return path


def current_lab() -> Path:
    """The lab that VERBENA_LAB names, or else the one of the working directory."""
    if os.environ.get("VERBENA_LAB"):
        return Path(os.environ["VERBENA_LAB"]).absolute()
    return labs() / hashlib.sha256(os.getcwdb()).hexdigest()[:8]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab", description="Run RDMA programs in guests.")
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add(name: str, text: str, *operands: str, usage: str | None = None
            ) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=text, description=text, usage=usage)
        for operand in operands:
            action.add_argument(operand, metavar=operand.upper())
        return action

    options.add_to(add("run", "boot the guests, run a command on each, and stop them",
                       usage="lab run [OPTION...] -- COMMAND [ARG...]"))
    options.add_to(add("up", "boot the guests and leave them running", usage="lab up [OPTION...]"))
    options.add_to(add("build", "build what `up` would need", usage="lab build [OPTION...]"))
    add("demo", "a tour of Verbena in two guests", usage="lab demo [OPTION...]")
    add("shell", "open a shell on a node", "node")
    add("exec", "run a command on a node, on several (0,2), or on `all` that are running", "node",
        usage="lab exec [--timeout SECONDS] NODE[,NODE...] -- COMMAND [ARG...]").add_argument(
        "--timeout", type=options.seconds, default=None, metavar="SECONDS")
    add("status", "show the nodes, the adapters and how much RDMA has moved").add_argument(
        "--json", action="store_true", help="for programs")
    add("down", "stop the lab; fails as `check` does")
    add("check", "fail if a kernel or an adapter has had a fault since last time").add_argument(
        "allowed", nargs="*", type=options.pattern, metavar="REGEX", help="an expected report")
    add("ctl", "run `verbena ARG...` against the lab's adapter", usage="lab ctl ARG...")
    add("qmp", "send a command to a node's QEMU", "node", "command").add_argument(
        "arguments", nargs="?", default="{}", metavar="JSON")
    for name, text in ("unplug", "remove a node's device"), ("plug", "put a node's device back"):
        add(name, text, "node").add_argument("rail", nargs="?", type=options.number(0, 3),
                                             default=0, metavar="RAIL")
    add("partition", "cut RDMA and IP between groups of nodes, such as `0 1,2`").add_argument(
        "groups", nargs="+", metavar="NODE[,NODE...]", help="the other nodes form one more group")
    add("heal", "end the partition")
    add("reboot", "reset a node and wait for its link", "node")
    add("kill", "kill a node's QEMU, or adapter0 or adapter1", "node")
    add("start", "start again what `kill` ended", "node")
    return parser


def shell(node: str) -> int:
    if not os.isatty(0):
        return client.request(current_lab(), "exec", node, "0", "", "bash", forward_input=True)
    size = os.get_terminal_size(0)
    saved = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        return client.request(current_lab(), "exec", node, "0", f"{size.lines} {size.columns}",
                              "bash", forward_input=True)
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def start(args: Options, command: list[str]) -> int:
    # These need the root's Python and tools; the other actions should start quickly.
    from . import launch, parts, systems

    if args.action == "build":
        parts.gather(args)
        systems.find(args)
        return 0
    remains.clear(labs())
    owner = int(os.environ.get("VERBENA_LAB_OWNER", "0"))
    if args.action == "up":
        return launch.up(current_lab(), args, owner)

    directory = current_lab() if args.keep else labs() / f"run{os.getpid()}"
    status = launch.up(directory, args, owner if args.keep else os.getpid())
    if status:
        return status
    status = 1
    try:
        status = client.request(directory, "exec", "all", "", "", *command)
    finally:
        status = client.request(directory, "end-run", str(status))
    return status


def dispatch(argv: list[str]) -> int:
    if argv[:1] == ["ctl"]:
        return client.request(current_lab(), *argv)
    if argv[:1] == ["demo"]:
        os.execv(SCRIPTS / "demo", [str(SCRIPTS / "demo"), *argv[1:]])
    split = argv.index("--") if "--" in argv else len(argv)
    command = argv[split + 1:]
    parser = make_parser()
    args, extra = parser.parse_known_args(argv[:split], Options())
    if extra and args.action in ("run", "exec") and not extra[0].startswith("-"):
        parser.error(f"missing `--` before the command: lab {args.action} ... -- {extra[0]} ...")
    if extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    if bool(command) != (args.action in ("run", "exec")):
        parser.error(f"`{args.action}` " + ("takes no command" if command else
                                            "needs a command, after --"))

    if args.action in ("run", "up", "build"):
        args.check()
        if args.artifacts:
            args.artifacts.mkdir(parents=True, exist_ok=True)
        use_root_tools([str(SCRIPTS / "lab"), *argv])
        return start(args, command)
    if args.action == "shell":
        return shell(args.node)
    if args.action == "exec":
        timeout = "" if args.timeout is None else str(args.timeout)
        takes_input = not frames.names_several(args.node) and not os.isatty(0)
        return client.request(current_lab(), "exec", args.node, timeout, "", *command,
                              forward_input=takes_input)
    if args.action == "status":
        return client.request(current_lab(), "status", "--json" if args.json else "")
    operands = [str(getattr(args, name)) for name in ("node", "command", "arguments", "rail")
                if name in args]
    return client.request(current_lab(), args.action, *operands, *getattr(args, "allowed", []),
                          *getattr(args, "groups", []))


def main(argv: list[str]) -> int:
    try:
        return dispatch(argv)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (LabError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
