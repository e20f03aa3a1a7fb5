"""Signals that are arrays, or that differ from choice to choice. Such a signal is written out wherever it is read.

An index is then moved inwards to what is fetched: with `fits: obs["weight"] <= room`, `fits[choice]` becomes
`obs["weight"][choice] <= room`. Arrays of unlike ranks line up by their last axes, as in numpy.
"""

from collections.abc import Callable, Sequence

from maskteach.lesson.syntax import CHOICE, IN_A_ROW, Broken, Call, Indexed, Lookup, Read, Summary, Term

MOST_TERMS = 50_000
"""Signals that read each other many times could else grow without end."""
FURTHEST_IN_A_ROW = 5
"""How many cells `in_a_row` looks each way."""
ENTRY = "entry"
"""The index by which an array stands for its entry at each choice. An array of one value stands for that."""
_WHOLE_AXIS = Call("slice", (None, None, None))


def is_slice(term: Term | None) -> bool:
    return isinstance(term, Call) and term.function == "slice"


class Resolver:
    """Gives terms without `Indexed`.

    Args:
        definition: The term of a signal that is to be written out; None for any other name.
        axes: How many axes a fetched array has.
    """

    def __init__(self, definition: Callable[[str], Term | None], axes: Callable[[Read], int]) -> None:
        self._definition, self._axes = definition, axes
        self._signals: dict[str, Term] = {}
        self._ranks: dict[int, tuple[Term | None, int]] = {}
        self._indexed: dict[tuple[int, ...], tuple[object, Term]] = {}
        """Both by the ids of terms, which they keep alive."""

    def for_each_choice(self, term: Term, first: float) -> Term:
        """An array with an entry for each choice stands for that entry."""
        term = self.resolved(term)
        return (
            self._index(term, (Call(ENTRY, (Call("-", (Call(CHOICE, ()), first)),)),))
            if self.rank(term) == 1
            else term
        )

    def resolved(self, term: Term) -> Term:
        if isinstance(term, str):
            if term not in self._signals:
                definition = self._definition(term)
                self._signals[term] = term if definition is None else self.resolved(definition)
            return self._signals[term]
        if isinstance(term, Indexed):
            return self._index(self.resolved(term.array), tuple(map(self.resolved, term.indices)))
        if isinstance(term, Summary):
            return term._replace(array=self.resolved(term.array))
        if isinstance(term, Lookup):
            return term._replace(indices=tuple(map(self.resolved, term.indices)))
        if isinstance(term, Call) and term.function == IN_A_ROW:
            return self._in_a_row(*(self.resolved(each or 0.0) for each in term.arguments))
        if isinstance(term, Call):
            return term._replace(arguments=tuple(each and self.resolved(each) for each in term.arguments))
        return term

    def _in_a_row(self, board: Term, row: Term, column: Term) -> Term:
        """The longest straight line that a piece in this cell would be part of; 0 off the board."""
        if self.rank(board) != 2:
            return Broken("in_a_row takes a board of rows and columns, with a 0 wherever there is no piece")
        edges = (self._index(board, each) for each in ((_WHOLE_AXIS, 0.0), (0.0, _WHOLE_AXIS)))
        sizes = [Summary("sum", Call("==", (edge, edge))) for edge in edges]

        def on_board(cell: Sequence[Term], value: Term) -> Term:
            for index, size in zip(cell, sizes, strict=True):
                value = Call(
                    "if", (Call("and", (Call(">=", (index, 0.0)), Call("<", (index, size)))), value, 0.0)
                )
            return value

        def run(down: float, right: float) -> Term:
            count: Term = 0.0
            for far in range(FURTHEST_IN_A_ROW, 0, -1):
                cell = Call("+", (row, far * down)), Call("+", (column, far * right))
                count = Call("if", (on_board(cell, self._index(board, cell)), Call("+", (count, 1.0)), 0.0))
            return count

        ways = (0.0, 1.0), (1.0, 0.0), (1.0, 1.0), (1.0, -1.0)
        lines = tuple(Call("+", (run(down, right), run(-down, -right))) for down, right in ways)
        return on_board((row, column), Call("+", (Call("max", lines), 1.0)))

    def rank(self, term: Term | None) -> int:
        """How many axes a resolved term has."""
        if id(term) not in self._ranks:
            rank = 0
            if isinstance(term, Call):
                rank = max(map(self.rank, term.arguments), default=0)
            elif isinstance(term, Lookup) and term.read.kind == "array":
                left = max(self._axes(term.read) - len(term.indices), 0) + sum(map(is_slice, term.indices))
                rank = left + max(map(self.rank, term.indices), default=0)
            self._ranks[id(term)] = term, rank
        return self._ranks[id(term)][1]

    def _index(self, term: Term, indices: Sequence[Term]) -> Term:
        key = id(term), *map(id, indices)
        if key not in self._indexed:
            self._indexed[key] = (term, indices), self._moved_inwards(term, indices) if indices else term
        return self._indexed[key][1]

    def _moved_inwards(self, term: Term, indices: Sequence[Term]) -> Term:
        rank = self.rank(term)
        if len(self._indexed) > MOST_TERMS:
            return Broken(f"written out, its signals have more than the limit of {MOST_TERMS:,} terms")
        if isinstance(term, Call) and len(indices) <= rank:
            parts = (each and self._index(each, indices[rank - self.rank(each) :]) for each in term.arguments)
            return term._replace(arguments=tuple(parts))
        if not isinstance(term, Lookup) or term.read.kind != "array":
            return term if isinstance(term, Broken) else Broken("there is a [ ] too many")
        fancy = max(map(self.rank, term.indices), default=0)
        left, own = list(indices[fancy:]), []
        for index in term.indices:
            if is_slice(index) and left and index != _WHOLE_AXIS:
                return Broken("a part of an axis takes no further [ ]; index the whole array")
            if is_slice(index):
                own.append(left.pop(0) if left else index)
            else:
                own.append(self._index(index, indices[fancy - self.rank(index) : fancy]))
        return term._replace(indices=(*own, *left))
