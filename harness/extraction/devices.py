"""The device that a user asked for, checked before any work."""

from harness.base.errors import InputError


def usable_device(device: str) -> str:
    from harness.solvers.devices import resolve_device

    try:
        return resolve_device(device)
    except ValueError as error:
        raise InputError(f"Cannot use the device {device!r}: {error}. Try `cpu`.") from error
