"""Expressions: how each is written, what type it has, and what it is worth."""

import operator
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Optional

from generated.kinds import INT64, SIGNLESS, UINT64, Group, Integer, Type, convert, join, zero


@dataclass
class World:
    """Types are by name, and a map's key is named `@map[]`. A variable has the one key None."""
    types: dict[str, Type] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    stores: dict[str, dict[Any, Any]] = field(default_factory=lambda: defaultdict(dict))
    printed: list[str] = field(default_factory=list)

    def widen(self, name: str, kind: Type) -> None:
        if name not in self.declared:
            self.types[name] = join(self.types.get(name), kind)


class Expression(ABC):
    @abstractmethod
    def kind(self, world: World) -> Type: ...

    @abstractmethod
    def value(self, world: World) -> Any: ...


@dataclass
class Literal(Expression):
    constant: int | str

    def __str__(self) -> str:
        if isinstance(self.constant, str):
            return f'"{self.constant}"'
        return f"({self.constant})" if self.constant < 0 else str(self.constant)

    def kind(self, world: World) -> Type:
        if isinstance(self.constant, str):
            return str
        return INT64 if self.constant < 0 else UINT64 if self.constant >> 63 else SIGNLESS

    def value(self, world: World) -> Any:
        return self.constant


@dataclass
class Place(Expression):
    """A variable, a map with no key, or one key of a map."""
    name: str
    key: Optional[Expression] = None

    def __str__(self) -> str:
        return f"{self.name}[{self.key}]" if self.key else self.name

    def slot(self, world: World) -> Any:
        return convert(self.key.value(world), world.types[f"{self.name}[]"]) if self.key else None

    def kind(self, world: World) -> Type:
        return world.types[self.name]

    def value(self, world: World) -> Any:
        return world.stores[self.name].get(self.slot(world), zero(self.kind(world)))


@dataclass
class HasKey(Expression):
    place: Place

    def __str__(self) -> str:
        return f"has_key({self.place.name}, {self.place.key})"

    def kind(self, world: World) -> Type:
        return bool

    def value(self, world: World) -> Any:
        return self.place.slot(world) in world.stores[self.place.name]


@dataclass
class Cast(Expression):
    target: Integer
    operand: Expression

    def __str__(self) -> str:
        return f"(({self.target}){self.operand})"

    def kind(self, world: World) -> Type:
        return self.target

    def value(self, world: World) -> Any:
        return convert(self.operand.value(world), self.target)


@dataclass
class Unary(Expression):
    symbol: str
    operand: Expression

    def __str__(self) -> str:
        return f"({self.symbol}{self.operand})"

    def kind(self, world: World) -> Type:
        return bool if self.symbol == "!" else INT64 if self.symbol == "-" else \
            self.operand.kind(world)

    def value(self, world: World) -> Any:
        value = self.operand.value(world)
        return convert({"!": not value, "-": -value, "~": ~value}[self.symbol], self.kind(world))


def quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1) if right else 1


ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": quotient,
    "%": lambda left, right: left - quotient(left, right) * right if right else 1,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": lambda left, right: left << right % 64, ">>": lambda left, right: left >> right % 64,
}


@dataclass
class Binary(Expression):
    symbol: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        return f"({self.left} {self.symbol} {self.right})"


class Arithmetic(Binary):
    def kind(self, world: World) -> Type:
        sides = [self.left] if self.symbol in ("<<", ">>") else [self.left, self.right]
        kinds = [side.kind(world) for side in sides]
        signs = [kind.signed if isinstance(kind, Integer) else None for kind in kinds]
        is_mask = self.symbol in "&|^" and any(
            sign is False and isinstance(other, Literal) for sign, other in zip(signs, sides[::-1]))
        return UINT64 if is_mask else Integer(64, self.symbol == "-" or any(signs))

    def value(self, world: World) -> Any:
        kind = self.kind(world)
        left, right = (convert(side.value(world), kind) for side in (self.left, self.right))
        return convert(ARITHMETIC[self.symbol](left, right), kind)


def bits_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(bits_of, value))
    return value if isinstance(value, str) else UINT64.cut(value)


TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "==": lambda left, right: bool(bits_of(left) == bits_of(right)),
    "!=": lambda left, right: bool(bits_of(left) != bits_of(right)),
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "&&": lambda left, right: bool(left and right), "||": lambda left, right: bool(left or right),
}


class Condition(Binary):
    def kind(self, world: World) -> Type:
        return bool

    def value(self, world: World) -> Any:
        return TESTS[self.symbol](self.left.value(world), self.right.value(world))


@dataclass
class Choice(Expression):
    condition: Expression
    first: Expression
    second: Expression

    def __str__(self) -> str:
        return f"({self.condition} ? {self.first} : {self.second})"

    def kind(self, world: World) -> Type:
        return join(self.first.kind(world), self.second.kind(world))

    def value(self, world: World) -> Any:
        chosen = self.first if self.condition.value(world) else self.second
        return convert(chosen.value(world), self.kind(world))


STRING_FUNCTIONS: dict[str, tuple[Type, Callable[..., Any]]] = {
    "strlen": (UINT64, len),
    "strcontains": (bool, operator.contains),
    "strncmp": (UINT64, lambda left, right, count: int(left[:count] != right[:count])),
}


@dataclass
class Call(Expression):
    function: str
    arguments: list[Expression]

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.arguments))})"

    def kind(self, world: World) -> Type:
        return STRING_FUNCTIONS[self.function][0]

    def value(self, world: World) -> Any:
        return STRING_FUNCTIONS[self.function][1](*(item.value(world) for item in self.arguments))


@dataclass
class Grouping(Expression):
    members: list[Expression]
    names: tuple[str, ...]

    def __str__(self) -> str:
        labels = [f"{name}=" for name in self.names] or [""] * len(self.members)
        return f"({', '.join(f'{label}{item}' for label, item in zip(labels, self.members))})"

    def kind(self, world: World) -> Type:
        return Group(tuple(member.kind(world) for member in self.members), self.names)

    def value(self, world: World) -> Any:
        return tuple(member.value(world) for member in self.members)


@dataclass
class Member(Expression):
    group: Expression
    index: int
    label: str

    def __str__(self) -> str:
        return f"{self.group}.{self.label}"

    def kind(self, world: World) -> Type:
        group = self.group.kind(world)
        assert isinstance(group, Group)
        return group.members[self.index]

    def value(self, world: World) -> Any:
        return self.group.value(world)[self.index]
