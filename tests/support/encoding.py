"""The bytes of commands, sound and unsound, made without the compiler."""

from polaris.isa import Header


def encode(*commands, **waits):
    return b"".join(command.encode(Header(opcode=command.ENGINE, **waits)) for command in commands)


def with_field(command, name, value):
    """The bytes of `command` with a value that `pack` would refuse."""
    (field,) = (field for field in command.FIELDS if field.name == name)
    bits = command.pack() & ~((1 << field.width) - 1 << field.offset) | value << field.offset
    return (command.ENGINE | bits << Header.WIDTH).to_bytes(command.size_bytes(), "little")
