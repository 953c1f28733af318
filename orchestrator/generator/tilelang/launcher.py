"""A kernel's entry, written from TileLang's host IR, which is what its JIT runs.

That IR first unpacks tensor descriptors, which a C entry does not get, and then has a compute scope: the checks,
allocations, branches, loops and launches. Every node of that scope is translated, or is an error.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from ...base.c_text import ascii_name, c_string
from ...base.errors import StepError, suggest
from ..entry_text import ERRORS
from ..protocol import LAUNCHER_MARK
from .expressions import TOO_LARGE, Expressions, bits_of
from .ir import attribute, identity, kind_of, nodes_in, operation_of, size_variables

_ARGUMENT, _DATA = 15, 1  # fields of tvm_struct_get
# They say something of the code inside them, and change nothing that the host does.
_HINTS = re.compile(r"tl\.assume\w*|storage_alignment|compute_scope|device_(id|type)|pragma_\w+|volatile_scope")


class Written(NamedTuple):
    text: str
    names: list[str]  # These are the Python names of the entry's parameters, without the stream.
    entry: dict[str, Any]  # This is a `LoweredEntry` of steps/compile/metadata.py.


class Launcher(Expressions):
    """A back end says how to launch, and what else its host code can do."""

    tensor_types: ClassVar[dict[str, str]] = {}  # how its device code spells a dtype, where that is not plain C
    status_type: ClassVar[str] = "int"
    restrict: ClassVar[str] = ""
    stream_type: ClassVar[str] = ""  # If it has one, the entry's last parameter is `stream`.
    takes_unused_strides: ClassVar[bool] = True

    def __init__(self, function: Any, lowered: Any, host: Any, device_module: Any, device_code: str) -> None:
        """`lowered` is the function as it was lowered, where some variables may have other names."""
        super().__init__(str(function.attrs["global_symbol"]), self.tensor_types)
        self.function, self.host, self.device_code = lowered, host, device_code
        self._python_names = dict(zip(_names_in(lowered), _names_in(function)))
        self.kernels = {str(attribute(each, "global_symbol")): each for each in device_module.functions.values()}
        self.launched: list[str] = []  # the names of the device kernels that it launches
        self.lines: list[str] = []
        self.declarations: list[str] = []  # of what must outlive the scope in which the IR makes it
        self.needs: dict[int, dict[str, object]] = {}  # by a tensor's place, as in the registry
        self.unused: list[int] = []  # the places of the entry's other parameters that it never uses
        self._pointers: dict[int, Any] = {}  # by place, the variable that holds an argument's address
        self._in_grids: set[int] = set()  # the variables from which a launch's or an allocation's size is computed
        self._depth = 1
        self._taken: set[str] = set()

    def launch(self, name: str, arguments: list[str], settings: dict[str, Any]) -> None:
        """`settings` has an expression for each of the kernel's launch parameters, such as blockIdx.x."""
        raise NotImplementedError

    def allocate(self, name: str, size: str, node: Any) -> None:
        """Declare `void *name` with `size` bytes on the device, until the scope ends."""
        raise self.unknown("T.alloc_global", node)

    def call_runtime(self, name: str, arguments: list[Any], node: Any) -> None:
        raise self.unknown(f"a call of {name}", node)

    def stack_value(self, variable: Any, node: Any) -> None:
        raise self.unknown("a value on TVM's stack", node)

    def alignment_of(self, pointer: Any, scope: Any) -> tuple[int, int]:
        """Returns the bytes to which the code certainly needs that address aligned, and those that it may need."""
        return 1, 1

    def map_host_memory(self, name: str, written: str) -> None:
        """Replaces the host's address in the variable `name` by the device's."""
        raise StepError(f"in {self.kernel}, '{written}' is host-mapped, which this target does not support")

    def check_before_launches(self, parameters: dict[str, str]) -> None:
        """`parameters` has the entry's name for each of the function's scalars and sizes."""

    def source(self, size_order: list[str]) -> Written:
        prologue, scope = self._split(self.host.body)
        nodes = nodes_in(scope)
        used = set(map(_variable_of, nodes))
        parameters = self._parameters(prologue, used, size_order)
        self._check_pointers(list(parameters.items()), scope, used)
        self._in_grids = self._variables_in_grids(nodes)
        self.statement(scope)
        self.declarations += [f"  bool {TOO_LARGE} = false;"] * self.has_checks
        stream = [f"{self.stream_type} stream = nullptr"] if self.stream_type else []
        declared = ", ".join([*(f"{c_type} {name}" for c_type, name in parameters.values()), *stream])
        body = "\n".join([*self.declarations, *self.lines, "  return 0;"])
        entry = f'extern "C" {self.status_type} call({declared}) {{\n{body}\n}}\n'
        types = [c_type.removesuffix(self.restrict) for c_type, _ in parameters.values()]
        described = {"returns": self.status_type, "types": types, "stream": self.stream_type, "kernels": self.launched}
        return Written("\n".join([LAUNCHER_MARK, ERRORS, *self.support, entry]), list(parameters), described)

    def _split(self, body: Any) -> tuple[list[Any], Any]:
        """Returns the bindings before the compute scope, and that scope."""
        bindings: list[Any] = []
        scopes, pending = [], [body]
        for node in pending:
            kind = kind_of(node)
            if kind == "AttrStmt" and node.attr_key == "compute_scope":
                scopes.append(node)
            elif kind in ("SeqStmt", "Bind", "LetStmt", "AssertStmt", "AttrStmt", "DeclBuffer", "IfThenElse"):
                bindings += [node] * (kind in ("Bind", "LetStmt"))
                inner = (getattr(node, name, None) for name in ("body", "then_case", "else_case"))
                pending.extend(node.seq if kind == "SeqStmt" else [each for each in inner if each is not None])
            elif kind != "Evaluate" or not _is_part_of_unpacking(node.value):
                raise self.unknown(f"the statement {kind}", node)
        if len(scopes) != 1:
            raise self.unknown(f"{len(scopes)} compute scopes", body)
        return bindings, scopes[0]

    def _parameters(self, bindings: list[Any], used: set[int], size_order: list[str]) -> dict[str, tuple[str, str]]:
        """Returns the C type and name of the function's parameters and then its sizes. It binds the IR's variables."""
        function, declared, in_c = self.function, dict[str, tuple[str, str]](), list[str]()
        buffers = function.buffer_map
        for parameter in function.params:
            name = self._python_names[str(buffers[parameter].name if parameter in buffers else parameter.name)]
            while name in declared:
                name += "_"
            in_c.append(self.new_name(name))
            declared[name] = self._parameter_type(parameter), in_c[-1]
        sizes = {str(each.name): name for each, name in zip(function.params, in_c) if each not in buffers}
        variables = size_variables(function)
        written_sizes = [self._python_names[name] for name in variables]
        for name in (name for name in size_order if name not in written_sizes):
            raise StepError(
                f"`sizes` names '{name}', which is no size of {self.kernel}; {suggest(name, written_sizes)}"
            )
        order = [*size_order, *written_sizes]
        variables = dict(sorted(variables.items(), key=lambda each: order.index(self._python_names[each[0]])))
        in_use = {str(each.var.name) for each in bindings if identity(each.var) in used}
        extents = [each for buffer in buffers.values() for each in buffer.shape]
        extents += [each for buffer in buffers.values() for each in buffer.strides if self.takes_unused_strides]
        needed = in_use | {str(each.name) for each in extents if kind_of(each) == "Var"}
        for name, variable in variables.items():
            if name in needed and name not in sizes:
                sizes[name] = self.new_name(written := self._python_names[name])
                if written in declared:
                    raise StepError(f"in {self.kernel}, a tensor and a size are both called '{written}'; rename one")
                self.unused += [len(declared)] * (name not in in_use)
                declared[written] = self._scalar_type(variable), sizes[name]
                self.fail_unless(f"{sizes[name]} >= 0", f"the size {written} is negative")
        self._bind(bindings, in_c, {name: sizes[name] for name in variables if name in sizes})
        self.check_before_launches(sizes)
        return declared

    def _check_pointers(self, declared: list[tuple[str, tuple[str, str]]], scope: Any, used: set[int]) -> None:
        host_mapped = [int(each) for each in attribute(self.host, "tl.host_mapped_params") or ()]
        for place, parameter in enumerate(self.function.params):
            pointer, (written, (_, name)) = self._pointers.get(place), declared[place]
            is_used = pointer is not None and identity(pointer) in used
            if parameter not in self.function.buffer_map:
                self.unused += [place] * (str(parameter.dtype) == "handle" and not is_used)
                continue
            element = min(16, max(1, bits_of(self.function.buffer_map[parameter].dtype) // 8))
            certain, possible = self.alignment_of(pointer, scope) if is_used else (1, 1)
            self.needs[place] = {"alignment": max(element, certain, possible), "optional": not is_used}
            if certain > element:
                self.fail_unless(
                    f"(uintptr_t){name} % {certain} == 0", f"'{written}' is not aligned to {certain} bytes"
                )
            if place in host_mapped:
                self.needs[place]["host_mapped"] = True
                self.map_host_memory(name, written)

    def _variables_in_grids(self, nodes: list[Any]) -> set[int]:
        """The nodes are in the order in which they run, so one pass backwards finds what each size is made of."""
        sizes = [size for node in nodes for size in self._sizes_of(node)]
        found = {_variable_of(each) for size in sizes for each in nodes_in(size)}
        for node in reversed(nodes):
            if kind_of(node) in ("Bind", "LetStmt", "BufferStore") and _variable_of(node) in found:
                found |= set(map(_variable_of, nodes_in(node.value)))
        return found

    def _sizes_of(self, node: Any) -> list[Any]:
        if kind_of(node) in ("AllocBuffer", "Allocate"):
            return list(node.extents if kind_of(node) == "Allocate" else node.buffer.shape)
        kernel = self.kernels.get(str(node.args[0].value)) if operation_of(node) == "tvm_call_packed" else None
        return list(node.args)[1 + len(kernel.params) :] if kernel is not None else []

    def sizes(self, nodes: list[Any], what: str) -> list[str]:
        """Returns a constant for each of these expressions, after a check that all of them fit their types."""
        with self.checking():
            texts = list(map(self.expression, nodes))
        for place, text in enumerate(texts):
            if TOO_LARGE in text:
                texts[place] = self.new_name("size")
                self.line(f"[[maybe_unused]] const {self.type_of(nodes[place])} {texts[place]} = {text};")
        if self.has_checks:
            self.fail_unless(
                f"!{TOO_LARGE}", f"{what} does not fit its type; make the sizes in it int64, or split the work"
            )
        return texts

    def _bind(self, bindings: list[Any], arguments: list[str], sizes: dict[str, str]) -> None:
        positions: dict[int, int] = {}  # of the argument that each variable was read from
        for binding in bindings:
            variable, reads = (
                binding.var,
                (n.args for n in nodes_in(binding.value) if operation_of(n) == "tvm_struct_get"),
            )
            read = next((each for each in reads if int(each[2].value) in (_ARGUMENT, _DATA)), None)
            if read is None:
                if str(variable.name) in sizes:
                    self.names[identity(variable)] = f"({self.type_of(variable)}){sizes[str(variable.name)]}"
                continue
            is_argument = int(read[2].value) == _ARGUMENT
            position = positions[identity(variable)] = (
                int(read[1].value) if is_argument else positions[identity(read[0])]
            )
            if not is_argument or self.function.params[position] not in self.function.buffer_map:
                self.names[identity(variable)] = f"({self.type_of(variable)}){arguments[position]}"
                self._pointers[position] = variable

    def _scalar_type(self, variable: Any) -> str:
        return self.tensor_types.get(str(variable.dtype)) or self.type_of(variable)

    def _parameter_type(self, parameter: Any) -> str:
        if parameter not in self.function.buffer_map:
            return self._scalar_type(parameter)
        buffer = self.function.buffer_map[parameter]
        element = self.tensor_types.get(str(buffer.dtype)) or self.types.get(str(buffer.dtype))
        if element is None:  # as the device code spells it, unless it reaches the tensor only through a descriptor
            spelt = re.search(
                rf"[(,] ?(?:const )?([\w: ]+)\* (?:__restrict__ )?{buffer.data.name}[,)]", self.device_code
            )
            element = spelt[1] if spelt else "void"
        return f"{element} *{self.restrict}"

    def new_name(self, python_name: str) -> str:
        """The name gets a prefix, so that no name of the user's is a keyword, a macro or one of ours."""
        name = f"v_{ascii_name(python_name)}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    @contextlib.contextmanager
    def block(self, opening: str = "") -> Iterator[None]:
        self.line(f"{opening} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    def fail_unless(self, condition: str, message: str) -> None:
        self.line(f'if (!({condition})) return ORCHESTRATOR_FAIL("%s", {c_string(f"{self.kernel}: {message}")});')

    def statement(self, node: Any) -> None:
        kind = kind_of(node)
        if kind == "SeqStmt":
            for each in node.seq:
                self.statement(each)
        elif kind == "IfThenElse":
            for opening, branch in (
                (f"if ({self.expression(node.condition)})", node.then_case),
                ("else", node.else_case),
            ):
                if branch is not None:
                    with self.block(opening):
                        self.statement(branch)
        elif kind in ("For", "While"):
            with self.block(self._loop(node) if kind == "For" else f"while ({self.expression(node.condition)})"):
                self.statement(node.body)
        elif kind == "BufferStore" and getattr(node, "predicate", None) is None:
            with self.checking(_variable_of(node) in self._in_grids):
                self.line(f"{self.element(node)} = {self.expression(node.value)};")
        elif kind == "Evaluate":
            self._evaluate(node.value)
        else:
            self._declare(kind, node)
            if getattr(node, "body", None) is not None:  # in older IR, what follows is inside it
                self.statement(node.body)

    def _declare(self, kind: str, node: Any) -> None:
        if kind in ("Bind", "LetStmt"):
            if operation_of(node.value) == "tvm_stack_alloca":
                self.stack_value(node.var, node)
            else:
                with self.checking(_variable_of(node) in self._in_grids):
                    value, name = self.expression(node.value), self._define(node.var)
                self.line(f"[[maybe_unused]] {self.type_of(node.var)} const {name} = {value};")
        elif kind == "AssertStmt":
            parts = node.message_parts if hasattr(node, "message_parts") else [node.message]
            self.fail_unless(self.expression(node.condition), "".join(str(part.value) for part in parts))
        elif kind in ("AllocBuffer", "Allocate"):
            self._allocate(node)
        elif kind != "DeclBuffer" and not (kind == "AttrStmt" and _HINTS.fullmatch(str(node.attr_key))):
            raise self.unknown(
                f"the attribute {node.attr_key}" if kind == "AttrStmt" else f"the statement {kind}", node
            )

    def _define(self, variable: Any) -> str:
        name = self.names[identity(variable)] = self.new_name(str(variable.name))
        return name

    def _loop(self, node: Any) -> str:
        if getattr(node, "thread_binding", None) is not None:
            raise self.unknown("a loop that is bound to threads", node)
        first, extent = self.expression(node.min), self.expression(node.extent)
        step = "1" if getattr(node, "step", None) is None else self.expression(node.step)
        name, end = self._define(node.loop_var), self.new_name("end")
        start = f"{self.type_of(node.loop_var)} {name} = {first}, {end} = {name} + {extent}"
        return f"for ({start}; {name} < {end}; {name} += {step})"

    def _allocate(self, node: Any) -> None:
        is_old = kind_of(node) == "Allocate"
        typed, data, extents = (
            (node, node.buffer_var, node.extents) if is_old else (node.buffer, node.buffer.data, node.buffer.shape)
        )
        count = " * ".join(f"(int64_t){each}" for each in self.sizes(list(extents), "the size of an allocation"))
        scope = data.type_annotation.storage_scope
        notes = {str(key): value for key, value in node.annotations.items()}
        if scope in ("", "global"):
            self.allocate(self._define(data), f"({count or 1} * {bits_of(typed.dtype)} + 7) / 8", node)
        elif scope.startswith("local") and all(kind_of(each) == "IntImm" for each in extents):
            first = self.expression(notes["tl.local_var_init"]) if "tl.local_var_init" in notes else ""
            self.line(f"{self.type_of(typed)} {self._define(data)}[{count or 1}] = {{{first}}};")
            self.on_host.add(identity(data))
        else:
            raise self.unknown(f"memory in the scope {scope}", node)

    def _evaluate(self, node: Any) -> None:
        operation = operation_of(node)
        if operation in ("loop_break", "break_loop", "continue_loop"):
            self.line("continue;" if operation == "continue_loop" else "break;")
        elif operation == "tvm_call_packed":
            name, arguments = str(node.args[0].value), list(node.args)[1:]
            self._call_kernel(name, arguments, node) if name in self.kernels else self.call_runtime(
                name, arguments, node
            )
        elif kind_of(node) != "IntImm":
            self.line(f"(void){self.expression(node)};")

    def _call_kernel(self, name: str, arguments: list[Any], node: Any) -> None:
        kernel = self.kernels[name]
        tags = attribute(kernel, "tirx.kernel_launch_params") or attribute(kernel, "tir.kernel_launch_params") or ()
        count = len(kernel.params)
        if len(arguments) != count + len(tags):
            raise self.unknown(f"a launch with other settings than {', '.join(map(str, tags))}", node)
        self.launched += [name] * (name not in self.launched)
        self.launch(name, list(map(self.expression, arguments[:count])), dict(zip(map(str, tags), arguments[count:])))


def _variable_of(node: Any) -> int:
    """Returns the identity of the variable that a node binds, of the memory that it accesses, or else its own."""
    if kind_of(node) in ("Bind", "LetStmt"):
        return identity(node.var)
    return identity(node.buffer.data if kind_of(node) in ("BufferLoad", "BufferStore") else node)


def _is_part_of_unpacking(node: Any) -> bool:
    if operation_of(node) == "tvm_call_packed":
        return str(node.args[0].value).startswith(("__tvm_error_", "__tvm_set_device"))
    return kind_of(node) == "IntImm" or operation_of(node) == "ret"


def _names_in(function: Any) -> list[str]:
    own = (function.buffer_map[each] if each in function.buffer_map else each for each in function.params)
    return [*(str(each.name) for each in own), *size_variables(function)]
