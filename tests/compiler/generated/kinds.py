"""The language's types, as its manual describes them."""

from dataclasses import dataclass
from typing import Any, Optional, Union


@dataclass(frozen=True)
class Integer:
    bits: int
    signed: Optional[bool]  # None for a non-negative literal, which has no sign of its own

    def __str__(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.bits}"

    def cut(self, value: int) -> int:
        value %= 1 << self.bits
        is_negative = self.signed is not False and value >> (self.bits - 1)
        return value - (1 << self.bits) if is_negative else value


@dataclass(frozen=True)
class Group:
    """A tuple or, with names, a record."""
    members: tuple["Type", ...]
    names: tuple[str, ...] = ()


Type = Union[Integer, Group, type[str], type[bool]]

INT64, UINT64, SIGNLESS = Integer(64, True), Integer(64, False), Integer(64, None)
INTEGERS = [Integer(bits, signed) for bits in (8, 16, 32, 64) for signed in (True, False)]


def join(left: Optional[Type], right: Type) -> Type:
    """The narrowest type that holds both."""
    if isinstance(left, Group) and isinstance(right, Group):
        return Group(tuple(map(join, left.members, right.members)), left.names)
    if not isinstance(left, Integer):
        return right
    if not isinstance(right, Integer):
        return left
    signed = bool(left.signed or right.signed)
    bits = max(side.bits * (2 if signed and not side.signed else 1) for side in (left, right))
    return Integer(min(bits, 64), signed)


def convert(value: Any, kind: Type) -> Any:
    if isinstance(kind, Group):
        return tuple(map(convert, value, kind.members))
    return kind.cut(int(value)) if isinstance(kind, Integer) else value


def zero(kind: Type) -> Any:
    if isinstance(kind, Group):
        return tuple(map(zero, kind.members))
    return 0 if isinstance(kind, Integer) else kind()


def show(value: Any, kind: Type) -> str:
    if not isinstance(kind, Group):
        return str(value).lower() if kind is bool else str(value)
    members = list(map(show, value, kind.members))
    if not kind.names:
        return f"({', '.join(members)})"
    return "{ " + ", ".join(f".{name} = {text}" for name, text in zip(kind.names, members)) + " }"
