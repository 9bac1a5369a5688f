"""Picks the kernels that compute a graph's rules on a tile.

A graph is one kernel if that can be had. A long one is several, which pass values in the tile's buffers,
so that compiling it takes time in proportion to its length. Where kernels were compiled ahead, a rare mix
of dtypes or numbers is staged to a common one, or else runs rule by rule. The bits are the same.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from .._ir.graph import Constant, Graph, Input, Ref, single
from .._ir.rules import CAST, Rules
from .._kernels.elementwise import Elementwise
from .._kernels.tile import Kernel
from .._runtime.compiled.records import BUFFERS_STALE, EVERY_TILE, OPERAND, Port
from .layouts import Axes
from .staging import Steps, View, axes_of, constant_view, events_of

IsReady: TypeAlias = Callable[[Kernel], bool] | None
"""Whether a kernel of several rules can be had. None if any can."""

_TABLE_COST = 8  # of rules that are as quick as a look-up
_SKIPPED_COST = 8  # of rules that are worth skipping where a mask is not set
_MOST_RULES, _MOST_PORTS = 200, 104  # of one kernel


class Mapper:
    def __init__(
        self,
        graph: Graph,
        operands: Mapping[int, View],
        steps: Steps,
        known: dict[Ref, View],
        is_ready: IsReady,
        *,
        has_many: bool = False,
    ) -> None:
        """`known` has the values that are in memory, and gains those that this puts there."""
        self._graph, self._operands, self._steps = graph, operands, steps
        self._known, self._is_ready, self._has_many = known, is_ready, has_many
        self.mask: View | None = None
        self.main: Kernel | None = None
        # While a long graph is computed: the buffers that are free, and the values whose buffers can be.
        self._spare: list[View] | None = None
        self._reusable: list[Ref] = []
        self._filled: dict[tuple[int, Axes], tuple[View, View]] = {}

    def view(self, ref: Ref) -> View:
        """Return the view of a value that needs no more kernels of the graph."""
        if ref not in self._known:
            action, dtype = self._graph.nodes[ref.node].action, self._graph.dtype_of(ref)
            if isinstance(action, Constant):
                return constant_view(action.bits, dtype)
            if isinstance(action, Rules):
                return self._decoded(ref, None)
            assert isinstance(action, Input)
            view = self._operands[action.position]
            if action.offset:
                view = view._replace(port=Port(OPERAND, action.position, action.offset))
            self._known[ref] = self._steps.converted(view, dtype)
        return self._known[ref]

    def is_given(self, ref: Ref) -> bool:
        action = self._graph.nodes[ref.node].action
        return ref in self._known or isinstance(action, Input) or self._is_decoding(ref)

    def _is_decoding(self, ref: Ref) -> bool:
        return getattr(self._graph.nodes[ref.node].action, "is_decoding", False)

    def _decoded(self, ref: Ref, out: View | None) -> View:
        from .products import add_decoding  # which a wheel without quantized arrays lacks

        node = self._graph.nodes[ref.node]
        self._known[ref] = add_decoding(self._graph, node, self._operands, self._steps, out)
        return self._known[ref]

    def compute(self, refs: Sequence[Ref], outs: Mapping[Ref, View]) -> None:
        """The last kernel may write `outs` itself, and then they are those values' views."""
        if len(refs) == 1 and self._is_decoding(refs[0]) and refs[0] not in self._known:
            self._decoded(refs[0], outs.get(refs[0]))
        needed = sorted(filter(self._needs_kernel, self._graph.needed_for(refs, self.is_given)))
        *earlier, _ = chunks = _chunks(self._graph, needed)
        last_use = {
            arg: n
            for n, chunk in enumerate(chunks)
            for ref in chunk
            for arg in self._graph.nodes[ref.node].args
        }
        last_use |= dict.fromkeys(refs, len(chunks))
        self._spare = [] if earlier else None
        for n, chunk in enumerate(earlier):
            self._compute([ref for ref in chunk if last_use.get(ref, n) > n], {})
            for ref in [ref for ref in self._reusable if last_use.get(ref, n) <= n]:
                self._reusable.remove(ref)
                self._spare.append(self._known.pop(ref))  # type: ignore[union-attr]
        self._compute(refs, outs)
        self._spare, self._reusable, self._filled = None, [], {}

    def _compute(self, refs: Sequence[Ref], outs: Mapping[Ref, View]) -> None:
        targets = [ref for ref in dict.fromkeys(refs) if self._needs_kernel(ref)]
        if not targets or self._as_one_kernel(targets, outs):
            return
        nodes, is_narrowing = self._graph.nodes, self._is_narrowing
        inner = [nodes[ref.node].args[0] if is_narrowing(ref) else ref for ref in targets]
        widened = set(filter(self._is_widening, self._graph.needed_for(inner, self.is_given)))
        for ref in sorted(widened):
            self._by_rule(ref, {})
        if inner := [ref for ref in dict.fromkeys(inner) if self._needs_kernel(ref)]:
            self._as_one_kernel(inner, outs if inner == targets else {})
        needed = self._graph.needed_for(targets, self.is_given)
        for ref in needed:
            if self._needs_kernel(ref):
                self._by_rule(ref, outs if ref == needed[-1] else {})

    def check(self, condition: Ref, error: int) -> None:
        part, given = self._graph.part([condition], self.is_given)
        views = [self.view(ref) for ref in given]
        kernel = self._variant(part, views, axes_of(views), refuses=True) if given else None
        if kernel is None:
            self.compute([condition], {})
            views = [self.view(condition)]
            kernel = Elementwise(self._graph.part([condition], lambda ref: True)[0], (), True)
        self._steps.add(
            kernel, self._staged(kernel, views, axes_of(views)), events_of(views), None, error
        )

    def _needs_kernel(self, ref: Ref) -> bool:
        return not self.is_given(ref) and isinstance(self._graph.nodes[ref.node].action, Rules)

    def _is_narrowing(self, ref: Ref) -> bool:
        return self._graph.nodes[ref.node].action is CAST and self._graph.dtype_of(ref).is_narrow

    def _is_widening(self, ref: Ref) -> bool:
        node = self._graph.nodes[ref.node]
        if node.action is not CAST or ref in self._known or not self.is_given(node.args[0]):
            return False
        return self._graph.dtype_of(node.args[0]).compute_dtype is node.dtypes[0]

    def _as_one_kernel(self, targets: list[Ref], outs: Mapping[Ref, View]) -> bool:
        node = self._graph.nodes[targets[0].node]
        if len({ref.node for ref in targets}) == 1 and all(map(self.is_given, node.args)):
            self._by_rule(targets[0], outs)
            return True
        part, given = self._graph.part(targets, self.is_given)
        return bool(given) and self._add(part, given, targets, outs)

    def _by_rule(self, ref: Ref, outs: Mapping[Ref, View]) -> None:
        node = self._graph.nodes[ref.node]
        assert isinstance(node.action, Rules)
        results = [Ref(ref.node, part) for part in range(len(node.dtypes))]
        self._add(single(node.action, self._graph.loop_of(node)), node.args, results, outs)

    def _add(
        self, part: Graph, given: Sequence[Ref], results: list[Ref], outs: Mapping[Ref, View]
    ) -> bool:
        steps, views = self._steps, [self.view(ref) for ref in given]
        direct = {ref: outs[ref] for ref in results if ref in outs}
        axes = axes_of([*views, *direct.values()])
        kernel = self._variant(part, views, axes)
        if kernel is None:
            return False
        views, events = self._staged(kernel, views, axes), events_of(views)
        events = events if self._spare is None or not axes[1] else EVERY_TILE
        for ref in results:
            self._known[ref] = direct.get(ref) or self._buffer(ref, axes, events)
        views += [self._known[ref] for ref in results]
        self.main = kernel
        if self._suits_a_table(kernel, views):
            steps.add_by_table(kernel, views, min({*range(len(given))} - {*kernel.constant}))
        elif self.mask and axes == self.mask.axes and kernel.cost >= _SKIPPED_COST:
            steps.add(kernel, views, EVERY_TILE, self.mask)
            self._known.update(
                (ref, self._known[ref]._replace(events=EVERY_TILE)) for ref in results
            )
        else:
            steps.add(kernel, views, EVERY_TILE if direct else events)
        return True

    def _buffer(self, ref: Ref, axes: Axes, events: int) -> View:
        """A buffer is only shared among steps that run on every tile."""
        dtype = self._graph.dtype_of(ref)
        if self._spare is not None and axes[1]:
            self._reusable.append(ref)
            for n in reversed(range(len(self._spare))):
                if (self._spare[n].dtype.itemsize, self._spare[n].axes) == (dtype.itemsize, axes):
                    return self._spare.pop(n)._replace(dtype=dtype)
        return self._steps.buffer(dtype, axes, events)

    def _variant(
        self, part: Graph, views: list[View], axes: Axes, refuses: bool = False
    ) -> Elementwise | None:
        """Return the available kernel that holds the most inputs constant."""
        held = tuple(n for n, view in enumerate(views) if self._steps.can_hold(view, axes))
        kernel = Elementwise(part, held, refuses)
        if kernel.is_single and not refuses:
            sets = (each for each in part.rules[0].constant_sets if {*each} <= {*held})
            return kernel._replace(constant=max(sets, key=len, default=()))
        if self._is_ready is None:
            return kernel
        everywhere = tuple(n for n in held if views[n].events == BUFFERS_STALE)
        variants = (kernel._replace(constant=each) for each in (held, everywhere, ()))
        return next(filter(self._is_ready, variants), None)

    def _staged(self, kernel: Elementwise, views: list[View], axes: Axes) -> list[View]:
        def filled(view: View) -> View:
            """An operand that several kernels of a long graph read is staged once."""
            if self._spare is None or view.port.block != OPERAND:
                return self._steps.filled(view, axes)
            if (id(view), axes) not in self._filled:
                self._filled[id(view), axes] = view, self._steps.filled(view, axes)
            return self._filled[id(view), axes][1]

        return [view if n in kernel.constant else filled(view) for n, view in enumerate(views)]

    def _suits_a_table(self, kernel: Elementwise, views: list[View]) -> bool:
        """Whether it is on many single bytes and numbers, and is more work than looking it up."""
        mapped = [view.dtype for n, view in enumerate(views) if n not in kernel.constant]
        return (
            self._has_many
            and len(kernel.graph.outputs) == 1
            and [dtype.itemsize for dtype in mapped] == [1, 1]
            and (kernel.cost > _TABLE_COST or any(dtype.format for dtype in mapped))
            and all(views[n].events == BUFFERS_STALE for n in kernel.constant)
        )


def _chunks(graph: Graph, needed: list[Ref]) -> list[list[Ref]]:
    """Cut the values, in their order, into runs that one kernel can compute."""
    last_use = {arg: ref.node for ref in needed for arg in graph.nodes[ref.node].args}
    chunks: list[list[Ref]] = [[]]
    inputs, live = set[Ref](), set[Ref]()
    for ref in needed:
        is_full = len(chunks[-1]) >= _MOST_RULES or len(inputs) + len(live) >= _MOST_PORTS
        if is_full and chunks[-1][-1].node != ref.node:
            chunks.append([])
            inputs, live = set(), set()
        chunks[-1].append(ref)
        args = graph.nodes[ref.node].args
        inputs.update(arg for arg in args if arg not in chunks[-1])
        live = {each for each in (*live, ref) if last_use.get(each, len(graph.nodes)) > ref.node}
    return chunks
