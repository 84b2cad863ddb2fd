"""Refuses the dangerous system calls that namespaces and resource limits leave open."""

import errno
import socket
import tempfile

from tuppence.core.errors import OwnerError

REFUSED = {
    # The kernel's keyring has no namespace; the others are the usual ways in to kernel bugs.
    errno.EPERM: "keyctl add_key request_key io_uring_setup bpf perf_event_open userfaultfd ptrace",
    # These take memory or disk that no limit counts. On these errors programs use ordinary files.
    errno.ENOSYS: "memfd_create shmget",
    errno.EOPNOTSUPP: "fallocate",
}


def seccomp_filter() -> bytes:
    """Compiles the filter, in the form that bubblewrap takes."""
    try:
        import pyseccomp
    except (ImportError, RuntimeError):
        raise OwnerError(
            "The workspace needs libseccomp; run `sudo apt install libseccomp2`."
        ) from None

    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for error, names in REFUSED.items():
        for name in names.split():
            rules.add_rule(pyseccomp.ERRNO(error), name)
    # Vsock leads out of a virtual machine. The kernel ignores the argument's upper half: so do we.
    vsock = pyseccomp.Arg(0, pyseccomp.MASKED_EQ, 0xFFFFFFFF, socket.AF_VSOCK)
    rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "socket", vsock)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
