"""The system calls that namespaces and resource limits leave open."""

import errno
import socket
import tempfile

from tuppence.core.errors import OwnerError

REFUSED = {
    # The kernel's keyring has no namespace; the others are the usual ways in to kernel bugs.
    errno.EPERM: "keyctl add_key request_key io_uring_setup bpf perf_event_open userfaultfd ptrace",
    # These take memory or disk that no limit counts. Given these errors, programs fall back to ordinary files.
    errno.ENOSYS: "memfd_create shmget",
    errno.EOPNOTSUPP: "fallocate",
}


def seccomp_filter() -> bytes:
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
    # Vsock leads out of a virtual machine. The mask is there because the kernel ignores the upper half.
    vsock = pyseccomp.Arg(0, pyseccomp.MASKED_EQ, 0xFFFFFFFF, socket.AF_VSOCK)
    rules.add_rule(pyseccomp.ERRNO(errno.EPERM), "socket", vsock)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
