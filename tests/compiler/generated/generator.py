"""Makes a well-typed program from a seed. Here a type is only a shape: widths come by chance."""

import itertools
import random
from collections.abc import Callable
from typing import Optional

from generated.expressions import (ARITHMETIC, Arithmetic, Call, Cast, Choice, Condition,
                                   Expression, Grouping, HasKey, Literal, Member, Place, Unary)
from generated.kinds import INT64, INTEGERS, Group, Integer, Type
from generated.statements import (Aggregate, Assign, Block, Delete, If, Jump, Loop, Print,
                                  Statement)

EDGES = [sign * (1 << bits) + step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)
         for step in (-1, 0, 1) if -1 << 63 <= sign * (1 << bits) + step < 1 << 64]
WORDS = ["a", "dis", "disk", "disk0", "eight ch", "nine char", "long " * 30 + "tail"]
PAIR = Group((INT64, str))
SHAPES: list[Type] = [INT64, INT64, INT64, INT64, bool, str, PAIR, Group((PAIR, INT64, bool)),
                      Group((INT64, str, INT64), ("a", "b", "c"))]
KEYS: list[Type] = [INT64, str, PAIR]
TRUTHS: list[Type] = [INT64, bool]
UINT8 = Integer(8, False)


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.serial = itertools.count()
        self.places: list[tuple[str, Optional[Type], Type]] = []  # name, key and value
        self.counters: list[str] = []  # of the enclosing loops, which their bodies only read

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self.serial)}"

    def literal(self) -> Literal:
        anything = self.random.getrandbits(self.random.randint(1, 64))
        return Literal(self.random.choice([self.random.randint(-9, 70), anything,
                                           self.random.choice(EDGES)]))

    def cast(self, operand: Expression) -> Expression:
        return Cast(self.random.choice(INTEGERS), operand)

    def small(self, depth: int) -> Expression:
        return Cast(UINT8, Arithmetic("&", self.expression(INT64, depth), Literal(3)))

    def key(self, shape: Type, depth: int, is_stored: bool) -> Expression:
        """Few enough to meet again. One that is only looked up cannot widen the key's type."""
        if isinstance(shape, Group):
            return Grouping([self.key(member, depth, is_stored) for member in shape.members], ())
        if shape is str:
            return self.expression(str, depth)
        if not is_stored:
            return self.small(depth)
        return self.cast(Arithmetic("-", self.small(depth), Literal(1)))

    def place(self, name: str, key: Optional[Type], depth: int, is_stored: bool = False) -> Place:
        return Place(name, self.key(key, depth, is_stored) if key else None)

    def leaf(self, shape: Type, depth: int) -> Expression:
        known = [place for place in self.places if depth > 0 or not place[1]]
        self.random.shuffle(known)
        for name, key, held in known if self.chance(0.85) else ():
            if held == shape:
                return self.place(name, key, depth - 1)
            if isinstance(held, Group) and shape in held.members:
                index = self.random.choice([i for i, m in enumerate(held.members) if m == shape])
                label = held.names[index] if held.names else str(index)
                return Member(self.place(name, key, depth - 1), index, label)
        if isinstance(shape, Group):
            members = [self.expression(member, depth - 1) for member in shape.members]
            return Grouping(members, shape.names)
        if shape is str:
            return Literal(self.random.choice(WORDS))
        if shape is bool:
            return Condition("<", self.leaf(INT64, 0), self.literal())
        is_counter = self.counters and self.chance(0.7)
        return self.cast(Place(self.random.choice(self.counters)) if is_counter else self.literal())

    def arithmetic(self, left: Expression, depth: int) -> Expression:
        symbol = self.random.choice(list(ARITHMETIC))
        if self.chance(0.6):
            return Arithmetic(symbol, left, self.expression(bool if self.chance(0.1) else INT64,
                                                            depth))
        literal = self.literal()
        if symbol not in ("<<", ">>") and self.chance(0.3):
            return Arithmetic(symbol, literal, left)
        return Arithmetic(symbol, left, literal if literal.constant else Literal(1))

    def integer(self, depth: int) -> Expression:
        if self.chance(0.65):
            return self.arithmetic(self.expression(INT64, depth), depth)
        if self.chance(0.4):
            return Unary(self.random.choice("-~"), self.expression(INT64, depth))
        if self.chance(0.15):
            return self.cast(Call("strlen", [self.expression(str, depth)]))
        return self.cast(self.expression(bool if self.chance(0.2) else INT64, depth))

    def condition(self, depth: int) -> Expression:
        def pair(shape: Type) -> list[Expression]:
            return [self.expression(shape, depth), self.expression(shape, depth)]

        pick = self.random.choice
        keyed = [(name, key) for name, key, _ in self.places if key]
        makers: list[Callable[[], Expression]] = [
            lambda: Condition(pick(["<", "<=", ">", ">="]), *pair(INT64)),
            lambda: Condition(pick(["<", ">=", "=="]), self.expression(INT64, depth),
                              self.literal()),
            lambda: Condition(pick(["==", "!="]), *pair(pick(KEYS))),
            lambda: Condition(pick(["&&", "||"]), *pair(pick(TRUTHS))),
            lambda: Unary("!", self.expression(pick(TRUTHS), depth)),
            lambda: Call("strcontains", pair(str)),
            lambda: Unary("!", Call("strncmp", [*pair(str), Literal(self.random.randint(1, 9))])),
        ]
        if keyed:
            makers.append(lambda: HasKey(self.place(*pick(keyed), depth)))
        return pick(makers)()

    def expression(self, shape: Type, depth: int) -> Expression:
        if depth > 0 and self.chance(0.12):
            return Choice(self.condition(depth - 1), self.expression(shape, depth - 1),
                          self.expression(shape, depth - 1))
        if depth > 0 and shape in (INT64, bool) and self.chance(0.8):
            return self.condition(depth - 1) if shape is bool else self.integer(depth - 1)
        return self.leaf(shape, depth)

    def declaration(self, shape: Type, sigil: str, key: Optional[Type] = None) -> Statement:
        name = self.name(f"{sigil}v")
        declared = self.random.choice(INTEGERS) if (
            sigil == "$" and shape == INT64 and self.chance(0.4)) else None
        statement = Assign(self.place(name, key, 0, True), self.expression(shape, 1), declared)
        self.places.append((name, key, shape))
        return statement

    def assignment(self) -> Statement:
        name, key, shape = self.random.choice(self.places)
        if key and self.chance(0.2):
            return Delete(self.place(name, key, 1), key != PAIR and self.chance(0.5))
        place = self.place(name, key, 1, True)
        if shape != INT64 or self.chance(0.6):
            return Assign(place, self.expression(shape, 2))
        if self.chance(0.3):
            return Assign(place, Arithmetic(self.random.choice("+-"), place, Literal(1)))
        return Assign(place, self.arithmetic(place, 1))

    def walk(self) -> list[Statement]:
        """A map's keys come in no promised order, so the body only adds."""
        name = next(name for name, key, shape in self.places if key == shape == INT64)
        total, pair = Place(self.name("$total")), self.name("$pair")
        term = Arithmetic("^", Member(Place(pair), 0, "0"), Member(Place(pair), 1, "1"))
        body = Block([Assign(total, Arithmetic("+", total, term))])
        return [Assign(total, Cast(INT64, Literal(0))), Loop("each", Place(name), pair, body),
                Print(total)]

    def loop(self, depth: int) -> list[Statement]:
        form, counter = self.random.choice(["while", "range", "unroll"]), Place(self.name("$i"))
        if form == "unroll":
            return [Loop(form, Literal(self.random.randint(1, 3)), "", self.block(depth, 2))]
        bound = self.small(1)
        self.counters.append(counter.name)
        body = self.block(depth, 3)
        if self.chance(0.5):
            jump = Block([Jump(self.random.choice(["break", "continue"]))])
            body.statements.insert(self.random.randint(0, len(body.statements)),
                                   If(self.condition(1), jump, Block([])))
        self.counters.pop()
        if form == "range":
            return [Loop(form, bound, counter.name, body)]
        body.statements.insert(0, Assign(counter, Arithmetic("-", counter, Literal(1))))
        return [Assign(counter, bound), Loop(form, Condition(">", counter, Literal(0)), "", body)]

    def statements(self, depth: int) -> list[Statement]:
        roll = self.random.random()
        if depth and roll < 0.12:
            return [If(self.condition(1), self.block(depth - 1, 2),
                       self.block(depth - 1, self.random.randint(0, 2)))]
        if depth and roll < 0.26:
            return self.loop(depth - 1) if roll < 0.22 else self.walk()
        if roll < 0.55:
            return [self.assignment()]
        if roll < 0.63:
            function = self.random.choice(["count", "sum", "min", "max"])
            return [Aggregate(self.name("@a"), function, self.expression(INT64, 2))]
        operand = self.expression(self.random.choice(SHAPES), 3)
        # print() of a whole map prints its name too, and does so later.
        is_map = isinstance(operand, Place) and operand.name[0] == "@" and not operand.key
        return [Print(Grouping([operand, Literal("map")], ()) if is_map else operand)]

    def block(self, depth: int, length: int) -> Block:
        return Block([statement for _ in range(length) for statement in self.statements(depth)])

    def program(self) -> Block:
        # What comes out of a map is unknown to the optimiser, so the kernel does the arithmetic.
        pick = self.random.choice
        start = [self.declaration(INT64, sigil) for sigil in "@@@$$"]
        start += [self.declaration(pick(SHAPES), pick("$$@")) for _ in range(3)]
        start += [self.declaration(INT64, "@", INT64),
                  self.declaration(pick(SHAPES), "@", pick(KEYS))]
        end = [Print(Place(name)) for name, _, _ in self.places if name.startswith("$")]
        return Block([*start, *self.block(2, 12).statements, *end])
