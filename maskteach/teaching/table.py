"""The state of many envs under one lesson: a row of floats for each, and the programs that move them on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from maskteach.envs.batches import rows_of
from maskteach.envs.infos import any_has
from maskteach.envs.observations import RAW_OBS
from maskteach.errors import LessonError
from maskteach.graph.nodes import Node, constant
from maskteach.graph.operations import Op
from maskteach.graph.program import Program
from maskteach.graph.tracing import Origin, origin_of_nan
from maskteach.lesson.reads import NumberReader, fetch_array, fetch_arrays, why_unread
from maskteach.lesson.syntax import Read
from maskteach.masks.layout import Array
from maskteach.teaching.step.allowing import skippable
from maskteach.teaching.step.compiled import Changes, CompiledLesson
from maskteach.teaching.step.following import Check, firm_angles
from maskteach.teaching.step.moment import Moment, Shapes, array_name
from maskteach.teaching.step.path import Path
from maskteach.teaching.types import Info, Rows, Tally

MOST_PROGRAMS = 1000
"""Arrays whose shapes vary need programs for each."""
_RAW = frozenset([RAW_OBS])
_CAUSES = {
    **dict.fromkeys(
        [Op.DIV, Op.FLOOR_DIV, Op.MOD], "division by zero; guard the divisor, as in x / max(y, 0.01)"
    ),
    Op.SQRT: "the square root of a negative number",
}


class Table:
    def __init__(self, compiled: CompiledLesson, count: int) -> None:
        self.compiled, self.bound, self.columns = compiled, compiled.bound, compiled.columns
        self.array = np.zeros((count, self.columns.width))
        self.all, self._all = list(range(count)), np.arange(count)
        self._seen: list[tuple[Any, Any, Rows] | None] = [None] * count
        """The latest batch that each row was in."""
        self._shapes: list[tuple[tuple[int, ...] | None, ...]] = [()] * count
        self._arrays = [read for read in compiled.reads if read.kind == "array"]
        numbers = (
            [read for read in compiled.reads if read.kind != "array" and read.root == root]
            for root in ("obs", "info")
        )
        self._numbers = [reads for reads in numbers if reads]
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_programs": None, "_readers": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._programs: dict[Hashable, tuple[Program, Changes]] = {}
        self._readers = [
            (
                reads[0].root,
                NumberReader(reads),
                slice(self.columns[reads[0]].start, self.columns[reads[-1]].stop),
            )
            for reads in self._numbers
        ]

    def add_row(self) -> None:
        self.array = np.pad(self.array, ((0, 1), (0, 0)))
        self.all, self._all = list(range(len(self.array))), np.arange(len(self.array))
        self._seen.append(None)
        self._shapes.append(())

    def named(self, rows: Rows) -> Rows:
        """`all` itself if they are all, since that is quicker to index by."""
        return self.all if rows == self.all else rows

    def get(self, name: Hashable, rows: Rows) -> Array:
        """In the shape (rows, its width). It may be a view of the table."""
        return self.array[slice(None) if rows is self.all else rows, self.columns[name]]

    def put(self, name: Hashable, rows: Rows, values: Any) -> None:
        self.array[slice(None) if rows is self.all else rows, self.columns[name]] = values

    def number(self, name: Hashable, row: int) -> float:
        value: float = self.array.item(row, self.columns[name].start)
        return value

    def reserve(self, name: Hashable, width: int) -> None:
        self.columns.add(name, width)
        if self.array.shape[1] < self.columns.width:
            self.array = np.pad(self.array, ((0, 0), (0, self.columns.width - self.array.shape[1])))

    def seen(self, row: int) -> tuple[Any, Info]:
        """A row's latest observation, as the lesson reads it, and info."""
        batch = self._seen[row]
        assert batch is not None
        obs, infos, rows = batch
        at = row if rows is self.all else rows.index(row)
        return obs[at], infos[at]

    def take_in(self, rows: Rows, obs: Any, infos: Sequence[Any]) -> None:
        """Fetches what the lesson reads. `obs` is a batch, or a list with one for each row."""
        batch, obs = obs, rows_of(obs)
        if any_has(infos, _RAW):
            batch = obs = [info.get(RAW_OBS, each) for each, info in zip(obs, infos, strict=True)]
        at: Any = rows
        if rows is self.all:
            at, self._seen = slice(None), [(obs, infos, rows)] * len(rows)
        else:
            for row in rows:
                self._seen[row] = obs, infos, rows
        for root, reader, span in self._readers:
            self.array[at, span] = reader(obs if root == "obs" else infos)
        shapes: list[Sequence[tuple[int, ...] | None]] = []
        for read in self._arrays:
            together = fetch_arrays(batch if read.root == "obs" else infos, read.path)
            if together is not None:
                shapes.append([self._put_arrays(at, read, together)] * len(rows))
                continue
            found = (fetch_array(each, read.path) for each in (obs if read.root == "obs" else infos))
            pairs = zip(rows, found, strict=True)
            shapes.append(
                [None if each is None else self._put_arrays([row], read, each[None]) for row, each in pairs]
            )
        for row, own in zip(rows, zip(*shapes, strict=True), strict=False):
            self._shapes[row] = own

    def _put_arrays(self, rows: Any, read: Read, values: Array) -> tuple[int, ...]:
        """The first axis is that of the rows. Gives the shape of the others."""
        name = array_name(read, values.shape[1:])
        self.reserve(name, name[1])
        start = self.columns[name].start
        self.array[rows, start : start + values[0].size] = values.reshape(len(values), -1)
        return values.shape[1:]

    def shapes(self, row: int) -> Shapes:
        return dict.fromkeys(self._arrays) | dict(zip(self._arrays, self._shapes[row], strict=False))

    def _program(
        self, key: Hashable, row: int, make: Callable[[Shapes], tuple[Program, Changes]]
    ) -> tuple[Program, Changes]:
        found = self._programs.get((key, self._shapes[row]))
        if found is None:
            if len(self._programs) >= MOST_PROGRAMS:
                self._programs.clear()
            found = self._programs[key, self._shapes[row]] = make(self.shapes(row))
        return found

    def run(self, rows: Rows, function: str, *arguments: Hashable) -> Rows:
        """Runs a function of the compiled lesson. Returns the rows that are not `ok`, for `raise_fault` to judge."""
        if self._arrays and len(rows) > 1:
            groups = defaultdict(list)
            for row in rows:
                groups[self._shapes[row]].append(row)
            if len(groups) > 1:
                return [row for group in groups.values() for row in self.run(group, function, *arguments)]
        program, _ = self._programs.get(((function, arguments), self._shapes[rows[0]])) or self._function(
            rows[0], function, arguments
        )
        if program.update(self.array, self._all if rows is self.all else np.array(rows)):
            return []
        return [row for row in rows if self.array[row, 0] != 1]

    def _function(self, row: int, function: str, arguments: tuple[Hashable, ...]) -> tuple[Program, Changes]:
        def make(shapes: Shapes) -> tuple[Program, Changes]:
            changes = getattr(self.compiled, function)(self.compiled.inputs(shapes), shapes, *arguments)
            return Program.updating(self.columns, changes.values), changes

        return self._program((function, arguments), row, make)

    def follow(self, rows: Rows, function: str, *arguments: Hashable) -> None:
        """The same for a function that is always `ok`, unless the lesson has a fault."""
        for row in self.run(rows, function, *arguments):
            self.raise_fault(row, function, *arguments)

    def reader(self, key: Hashable, row: int, nodes: Callable[[Moment], Sequence[Node]]) -> Program:
        """A program that changes nothing. `key` stands for the function that gives its nodes."""

        def make(shapes: Shapes) -> tuple[Program, Changes]:
            found = nodes(Moment(self.bound, self.compiled.inputs(shapes), shapes))
            return Program.reading(self.columns, found), Changes({})

        return self._program(key, row, make)[0]

    def look(self, key: Hashable, row: int, nodes: Callable[[Moment], Sequence[Node]]) -> list[float]:
        """The entries of those nodes in one row, one after another."""
        values: list[float] = (
            self.reader(key, row, nodes).read(self.array, self._all[row : row + 1])[0].tolist()
        )
        return values

    def raise_fault(self, row: int, function: str, *arguments: Hashable) -> None:
        """If `ok` is NaN. The function has then changed nothing else in that row."""
        if np.isnan(self.array[row, 0]):
            changes = self._function(row, function, arguments)[1]
            raise self.fault(row, [*changes.checks, Check(("phases",), "it is {}", changes.values["ok"])])

    def fault(self, row: int, checks: Sequence[Check]) -> LessonError:
        """Of the first value that is not finite."""
        lesson, values = (
            self.bound.lesson,
            Program.reading(self.columns, [each.value for each in checks]).values(self.array, row),
        )
        key, words, node = next(each for each in checks if not np.isfinite(values[each.value]).all())
        words = words.format(values[node][0], max(self.number("episode_steps", row), 1))
        if not np.isnan(values[node]).any():
            return lesson.error(key, words)
        origin = origin_of_nan(node, self.columns, self.array, row)
        if origin.note is None:
            return lesson.error(key, words)
        place, text, first_choice = origin.note
        if not text:
            return lesson.error(place, "an end of the range, or its reflex, is not finite")
        cause = self._cause(origin, row)
        if key[0] == "signals" and cause.endswith("is nan"):
            return lesson.error(key, f"{words}: in {text!r}, {cause}")
        choice = "" if first_choice is None else f", for the choice {first_choice + origin.entry}"
        return lesson.error(place, f"in {text!r}{choice}: {cause}")

    def _cause(self, origin: Origin, row: int) -> str:
        about = origin.node.data
        if isinstance(about, Read):
            return why_unread(about, *self.seen(row)) or f"{about} is nan"
        if origin.node.op is Op.FAULT:
            return str(about.format(origin.about))
        if origin.node.op is Op.INPUT and isinstance(about[0], Read):
            return f"an entry of {about[0]} is not there, or is nan"
        return _CAUSES.get(origin.node.op, "a value that it works out is nan")

    def take_counts(self) -> Tally:
        """How often each phase, transition and skipped rule has come up since the last call."""
        bound, tally = self.bound, Counter[tuple[str, ...]]()
        keys: dict[str, list[tuple[str, ...]]] = {
            "counts": [
                *(("phase", name) for name in bound.phases),
                *(("transition", e.phase, e.target) for e in bound.edges),
            ],
            "skipped": [("skipped", label) for label in skippable(bound)],
        }
        for name, counted in keys.items():
            tally.update(
                dict(zip(counted, self.get(name, self.all).sum(0).astype(int).tolist(), strict=False))
            )
            self.put(name, self.all, 0)
        return +tally

    def under(self, compiled: CompiledLesson, rows: Rows) -> "Table":
        """A table in which these rows go on in mid-episode under another lesson, in the same phase if it has that."""
        new, old, lesson = Table(compiled, len(self.array)), self.bound.lesson, compiled.bound.lesson
        for name, span in self.columns.items():
            is_kept = name in new.columns and name not in ("counts", "skipped", "fired")
            if is_kept and span.stop - span.start == new.columns[name].stop - new.columns[name].start:
                new.put(name, new.all, self.array[:, span])
        before, after = old.numbered_phases, lesson.numbered_phases
        edges = {(edge.phase, edge.target): at for at, edge in enumerate(new.bound.edges)}
        for row in rows:
            phase = self.bound.phases[int(self.number("phase", row))]
            if (
                phase
                and phase not in after
                and len(before) == len(after)
                and after[before.index(phase)] not in before
            ):
                phase = after[before.index(phase)]  # it has been renamed
            is_kept = phase in new.bound.phases
            new.put("phase", [row], new.bound.phases.index(phase) if is_kept else new.bound.machine.first)
            new.put("steps", [row], self.number("steps", row) if is_kept else 1)
            new.put("fired", [row], edges.get(self.fired(row), -1))  # type: ignore[arg-type]
            new.put("swapped", [row], self.number("swapped", row) * bool(lesson.roles))
            new.put("grouping", [row], 0)
            new.take_in([row], *([each] for each in self.seen(row)))
        return new

    def news_since(self, old: "Table") -> tuple[frozenset[str], bool]:
        """What `look_again` takes after an edit: the memory that is new, and whether the joints' past is known."""
        is_known = all(("past", name) in old.columns for name in firm_angles(self.bound))
        return frozenset(self.bound.lesson.memory.keys() - old.bound.lesson.memory.keys()), is_known

    def followed(self, rows: Rows) -> Array:
        """For each order that the reward holds a value against, that value and its target, in the shape (rows, 2 * orders)."""
        if len({self._shapes[row] for row in rows}) > 1:
            return np.concatenate([self.followed([row]) for row in rows])

        def nodes(now: Moment) -> list[Node]:
            scored = now.but(
                {("value", name): now.values["scored", name] for name in now.bound.lesson.orders}
            )
            texts = [text for pair in now.bound.followed.values() for text in pair]
            return [scored.number(("reward",), text, now.bound.names[0]) for text in texts]

        return self.reader("followed", rows[0], nodes).read(self.array, np.array(rows))

    def begin_path(self, row: int) -> None:
        """Lets a path begin from where a row is."""
        names = list(Path(self.compiled.blank_moment()).begun(False))

        def nodes(now: Moment) -> list[Node]:
            return [constant(each) for each in Path(now).begun(False).values()]

        for name, value in zip(names, self.look("begun", row, nodes) if names else (), strict=True):
            self.put(name, [row], value)

    def fired(self, row: int) -> tuple[str, str] | None:
        """The source and the target of the transition that a row's latest step made, if it made one."""
        number = int(self.number("fired", row))
        edges = self.bound.edges
        return (edges[number].phase, edges[number].target) if 0 <= number < len(edges) else None

    def assignment(self, row: int) -> int:
        return int(2 * self.number("grouping", row) + self.number("swapped", row))

    def is_mirrored(self, row: int) -> bool:
        return self.bound.setting.mirror and bool(self.number("swapped", row))
