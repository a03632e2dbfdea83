"""Statements: how each is written, what it says about types, and what it does."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Optional

from generated.expressions import Arithmetic, Expression, Literal, Place, World
from generated.kinds import INT64, Group, Integer, convert, show


class Statement(ABC):
    def infer(self, world: World) -> None:
        """Widens the types of whatever this assigns to."""

    @abstractmethod
    def run(self, world: World) -> Optional[str]:
        """Returns "break" or "continue" to leave the enclosing loop's body."""


@dataclass
class Block(Statement):
    statements: list[Statement]

    def __str__(self) -> str:
        return "{\n" + textwrap.indent("\n".join(map(str, self.statements)), "  ") + "\n}"

    def infer(self, world: World) -> None:
        for statement in self.statements:
            statement.infer(world)

    def run(self, world: World) -> Optional[str]:
        return next(filter(None, (statement.run(world) for statement in self.statements)), None)


@dataclass
class Assign(Statement):
    place: Place
    source: Expression
    declared: Optional[Integer] = None

    def __str__(self) -> str:
        target = f"let {self.place}: {self.declared}" if self.declared else self.place
        if not isinstance(self.source, Arithmetic) or self.source.left is not self.place:
            return f"{target} = {self.source};"
        if self.source.symbol in "+-" and self.source.right == Literal(1):
            return f"{target}{self.source.symbol * 2};"
        return f"{target} {self.source.symbol}= {self.source.right};"

    def infer(self, world: World) -> None:
        world.widen(self.place.name, self.declared or self.source.kind(world))
        if self.declared:
            world.declared.add(self.place.name)
        if self.place.key:
            world.widen(f"{self.place.name}[]", self.place.key.kind(world))

    def run(self, world: World) -> None:
        value = convert(self.source.value(world), self.place.kind(world))
        world.stores[self.place.name][self.place.slot(world)] = value


@dataclass
class Aggregate(Statement):
    """The only update of its map, whose values therefore have one type."""
    name: str
    function: str
    operand: Expression

    def __str__(self) -> str:
        return f"{self.name} = {self.function}({'' if self.function == 'count' else self.operand});"

    def infer(self, world: World) -> None:
        world.types[self.name] = INT64

    def run(self, world: World) -> None:
        store = world.stores[self.name]
        values = [*store.values(), 1 if self.function == "count" else self.operand.value(world)]
        store[None] = (min(values) if self.function == "min" else
                       max(values) if self.function == "max" else sum(values))


@dataclass
class Delete(Statement):
    place: Place
    in_old_dialect: bool

    def __str__(self) -> str:
        if self.in_old_dialect:
            return f"delete({self.place});"
        return f"delete({self.place.name}, {self.place.key});"

    def run(self, world: World) -> None:
        world.stores[self.place.name].pop(self.place.slot(world), None)


@dataclass
class Print(Statement):
    operand: Expression

    def __str__(self) -> str:
        return f"print({self.operand});"

    def run(self, world: World) -> None:
        world.printed.append(show(self.operand.value(world), self.operand.kind(world)))


@dataclass
class Jump(Statement):
    word: str

    def __str__(self) -> str:
        return f"{self.word};"

    def run(self, world: World) -> str:
        return self.word


@dataclass
class If(Statement):
    condition: Expression
    then: Block
    otherwise: Block

    def __str__(self) -> str:
        rest = f" else {self.otherwise}" if self.otherwise.statements else ""
        return f"if ({self.condition}) {self.then}{rest}"

    def infer(self, world: World) -> None:
        self.then.infer(world)
        self.otherwise.infer(world)

    def run(self, world: World) -> Optional[str]:
        return (self.then if self.condition.value(world) else self.otherwise).run(world)


@dataclass
class Loop(Statement):
    """`while`, `unroll`, `range`, or `each` over the map that `subject` names."""
    form: str
    subject: Expression
    variable: str
    body: Block

    def __str__(self) -> str:
        if self.form in ("while", "unroll"):
            return f"{self.form} ({self.subject}) {self.body}"
        start = "0.." if self.form == "range" else ""
        return f"for ({self.variable} : {start}{self.subject}) {self.body}"

    def infer(self, world: World) -> None:
        if self.form == "each":
            pair = (world.types[f"{self.subject}[]"], self.subject.kind(world))
            world.types[self.variable] = Group(pair)
        elif self.form == "range":
            world.types[self.variable] = INT64
        self.body.infer(world)

    def rounds(self, world: World) -> Iterable[Any]:
        if self.form == "while":
            return iter(lambda: bool(self.subject.value(world)), False)
        if self.form == "each":
            return world.stores[str(self.subject)].items()
        return range(self.subject.value(world))

    def run(self, world: World) -> None:
        for item in self.rounds(world):
            world.stores[self.variable][None] = item
            if self.body.run(world) == "break":
                break


def evaluate(program: Block) -> tuple[list[str], list[str]]:
    """The lines that a program prints, and then, sorted, those of the maps that it leaves."""
    world, before = World(), None
    while world.types != before:
        before = dict(world.types)
        program.infer(world)
    program.run(world)
    rows = []
    for name, store in world.stores.items():
        for key, value in store.items() if name.startswith("@") else ():
            shown = "" if key is None else show(key, world.types[f"{name}[]"])
            subscript = "" if key is None else f"[{shown[1:-1] if type(key) is tuple else shown}]"
            rows.append(f"{name}{subscript}: {show(value, world.types[name])}")
    return world.printed, sorted(rows)
