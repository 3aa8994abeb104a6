#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# lab: --transport {roce,ib}
# lab: --device local
# soak: --kernel {latest,debug}
# timeout: 900
"""Run rdma-core's own tests, unmodified. Each vendor-neutral one must pass, and a skip fails.

Only those that CANNOT_RUN names are left out. The nodes share the rest. With arguments, run
only the tests whose names match one of those regular expressions.
"""

import gc
import importlib
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import types
import unittest
from pathlib import Path

SOURCE = Path("/usr/src/rdma-core/tests")
HUGE_PAGES = Path("/proc/sys/vm/nr_hugepages")
TEST_TIMEOUT = 120
INFINIBAND = os.environ["LAB_TRANSPORT"] == "ib"
LINK = os.environ["LAB_DEVICE"] == "local"
# What some tests need, whether this lab lacks it, and their names.
CANNOT_RUN = [
    ("a GPU", True, r"\.DmaBuf"),
    ("tag matching", True, r"\.test_tag_matching\."),
    ("raw Ethernet QPs", INFINIBAND or LINK, r"_raw_qp|\.test_flow\.|\.test_rss_traffic\."),
    ("RoCE or an empty GID entry", INFINIBAND, r"_create_ah_roce$|_query_gid_ex_bad_flow$"),
]


def import_package():
    """Stand in for the package's __init__, which would import every vendor's tests too."""
    package = types.ModuleType("tests")
    package.__path__ = [str(SOURCE)]
    sys.modules["tests"] = package
    sys.path.insert(0, str(SOURCE))
    sys.argv[1:] = ["--dev", os.environ["RDMA_DEV"], "--gid", os.environ["RDMA_GID_INDEX"]]
    importlib.import_module("args_parser").parser.parse_args()


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def choose(patterns):
    load = unittest.defaultTestLoader.loadTestsFromNames
    modules = [f"tests.{path.stem}" for path in sorted(SOURCE.glob("test_*.py"))
               if not re.search("mlx5|efa|cuda", path.stem)]
    tests = [test for test in cases(load(modules)) if re.search("|".join(patterns), test.id())]
    for need, lacking, names in CANNOT_RUN:
        left_out = [test for test in tests if lacking and re.search(names, test.id())]
        if left_out:
            print(f"# {len(left_out)} tests are left out, because they need {need}")
            tests = [test for test in tests if test not in left_out]
    if not tests:
        sys.exit(f"no test in {SOURCE} was chosen")
    return tests


def run_in_child(test):
    signal.alarm(TEST_TIMEOUT)
    result = unittest.TestResult()
    test.run(result)
    problems = [text for _, text in result.errors + result.failures]
    problems += [f"skipped: {reason}" for _, reason in result.skipped]
    for line in "\n".join(problems).splitlines():
        print("#", line[:200])
    sys.stdout.flush()
    os._exit(bool(problems))


def passes(test):
    """One process for each test, because a failing one may end its process."""
    child = os.fork()
    if not child:
        run_in_child(test)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        print("# ended by", signal.Signals(-status).name)
    print("not ok" if status else "ok", "-", test.id(), flush=True)
    return not status


def main():
    patterns = sys.argv[1:]
    import_package()
    tests = choose(patterns)[int(os.environ["NODE"])::int(os.environ["NODES"])]
    print(f"1..{len(tests)}", flush=True)
    # A collection in a child would copy every page of the parent's heap.
    gc.freeze()
    # One test hands its children objects that cannot be pickled.
    multiprocessing.set_start_method("fork")
    HUGE_PAGES.write_text("4")
    results = [passes(test) for test in tests]
    HUGE_PAGES.write_text("0")
    subprocess.run(["lab-sync"], check=True, stdout=subprocess.DEVNULL)
    return not all(results)


sys.exit(main())
