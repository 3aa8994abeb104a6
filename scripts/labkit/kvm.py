# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Decide whether guests run under KVM."""

import functools
import os
import re
from pathlib import Path


@functools.cache
def why_not() -> str:
    """Why KVM cannot be used, or nothing if it can."""
    # /dev/kvm alone is no proof: in some virtual machines it opens, and then guests die.
    if not re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()):
        return "the CPU shows neither vmx nor svm (a virtual machine needs nested virtualization)"
    try:
        os.close(os.open("/dev/kvm", os.O_RDWR))
    except FileNotFoundError:
        return "there is no /dev/kvm (load kvm_intel or kvm_amd; give Docker --device /dev/kvm)"
    except PermissionError:
        return "this user may not open /dev/kvm (join its group, which is usually kvm)"
    except OSError as error:
        return f"/dev/kvm does not open: {error.strerror}"
    return ""


def has_kvm() -> bool:
    return not why_not()


def describe() -> str:
    return "using KVM" if has_kvm() else f"emulating the guests' CPUs without KVM: {why_not()}"
