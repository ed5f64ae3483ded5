"""Compiles users' code so that it asks `stand_ins` wherever a process could differ from another.

`for name in names` becomes `for name in __skyshoal__.looped(names)`, and `random.random` becomes
`__skyshoal__.stand_in(random.random, "random.random")`. Lines and columns stay as they were.
"""

import ast
import re
from functools import lru_cache
from types import CodeType
from typing import Any

from skyshoal.repeatable import stand_ins

GLOBAL_NAME = "__skyshoal__"

_ITERATE_FIRST = {"list", "tuple", "enumerate", "dict", "bytes", "collections.deque"}
_ITERATE_FIRST |= {"collections.Counter", "numpy.fromiter"}
_ITERATE_ALL = {"zip", "map", "filter", "asyncio.wait", "asyncio.as_completed"}
_TIES_SHOW_ORDER = {"min", "max", "sorted"}
_METHODS = {"join", "extend", "extendleft", "fromkeys", "writelines"}
_SET_MAKERS = {"set", "frozenset", "keys", "union", "intersection", "difference"}
_LOOKUPS = {"add", "get", "discard", "remove", "pop", "setdefault"}
_NEVER_A_SET = ast.List | ast.Tuple | ast.Dict | ast.ListComp | ast.GeneratorExp | ast.Constant
_COMPILER = re.compile(r"jit|vectorize|kernel|cfunc|stencil|torch\.compile")


@lru_cache(maxsize=256)
def compile_repeatable(source: bytes | str, filename: str) -> CodeType:
    tree = ast.parse(source, filename)
    tree = ast.fix_missing_locations(_Rewriter(tree).visit(tree))
    code: CodeType = compile(tree, filename, "exec", dont_inherit=True)
    return code


def _ask(function: str, node: ast.expr, *constants: str | int | None) -> ast.expr:
    target = ast.Attribute(ast.Name(GLOBAL_NAME, ast.Load()), function, ast.Load())
    return ast.copy_location(ast.Call(target, [node, *map(ast.Constant, constants)], []), node)


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._imported: dict[str, str] = {}
        self._functions = {each.name for each in tree.body if isinstance(each, ast.FunctionDef)}
        self._compiled: set[str] = set()
        """Functions that go to numba or the like, which could not call our functions."""
        self._only_compared: set[ast.AST] = set()
        self._compilers: set[str] = set()
        self._only_peeked: set[ast.AST] = set()
        self._set_names: set[str] = set()
        """Variables and attributes that are somewhere given a set, or annotated as one."""
        self._mentions_sets = False
        for node in ast.walk(tree):
            self._survey(node)

    def _survey(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                self._imported |= {each.asname: each.name for each in names if each.asname}
            case ast.ImportFrom(module, names):
                self._imported |= {e.asname or e.name: f"{module}.{e.name}" for e in names}
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                if any(_COMPILER.search(ast.unparse(each)) for each in node.decorator_list):
                    self._compiled.add(name)
            case ast.Call(ast.Attribute(attr=name), [key, *_]) if name in _LOOKUPS:
                self._only_compared.add(key)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [ast.Name(function), *_]):
                if _COMPILER.search(name):
                    self._compiled.add(function)
            case ast.Call(ast.Name("next"), [iterator, *_]):
                self._only_peeked.add(iterator)
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, value):
                if self._looks_like_a_set(value):
                    self._set_names.add(_last_name(target))
                elif isinstance(target, ast.Name) and self._may_compile(value):
                    self._compilers.add(target.id)
            case ast.arg(name, ast.expr() as annotation) if self._looks_like_a_set(annotation):
                self._set_names.add(name)
            case ast.Compare(left, [ast.In() | ast.NotIn() | ast.Eq() | ast.NotEq()], [right]):
                if not isinstance(right, ast.Constant):
                    self._only_compared |= {left, right}
            case ast.Dict(keys):
                self._only_compared.update(filter(None, keys))
            case ast.Subscript(slice=key) | ast.DictComp(key) | ast.SetComp(key):
                self._only_compared.add(key)
        if isinstance(node, ast.Set | ast.SetComp) or getattr(node, "id", "").endswith("set"):
            self._mentions_sets = True

    def _full_name(self, node: ast.AST) -> str:
        """`numpy.random.rand` for `np.random.rand`."""
        if isinstance(node, ast.Attribute):
            return f"{self._full_name(node.value)}.{node.attr}"
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def _looks_like_a_set(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(inner) | ast.Subscript(inner):
                return self._looks_like_a_set(inner)
            case ast.BinOp(left, ast.BitOr() | ast.BitAnd() | ast.BitXor() | ast.Sub(), right):
                return self._looks_like_a_set(left) or self._looks_like_a_set(right)
        name = _last_name(node)
        is_named_so = name.lower() in _SET_MAKERS or (bool(name) and name in self._set_names)
        return is_named_so or isinstance(node, ast.Set | ast.SetComp)

    def _ordered(self, node: ast.expr, how: str = "ordered") -> ast.expr:
        called = self._full_name(node.func) if isinstance(node, ast.Call) else ""
        if isinstance(node, _NEVER_A_SET | ast.Starred) or called in ("range", "enumerate", "zip"):
            return node
        return _ask(how, node)

    def _order_arguments(self, call: ast.Call, which: slice) -> None:
        """Only the running code can tell whether a name such as `list` is the user's own."""
        start = call.func.value if isinstance(call.func, ast.Attribute) else call.func
        if not isinstance(start, ast.Name | ast.Constant):  # it must not be evaluated twice
            if any(self._ordered(each) is not each for each in call.args[which]):
                call.func = _ask("ordering", call.func, which.start or 0, which.stop)
            return
        for place in range(len(call.args))[which]:
            asked = self._ordered(call.args[place], "argument")
            if asked is not call.args[place] and isinstance(asked, ast.Call):
                asked.args.append(call.func)
                call.args[place] = asked

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if node.name in self._compiled or node.name == "__hash__":
            return node
        return self.visit_ClassDef(node)

    def visit_ClassDef(self, node: ast.ClassDef | ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.decorator_list = [_ask("compiler", each) for each in node.decorator_list]
        return node

    def _may_compile(self, node: ast.AST) -> bool:
        """True of `njit`, of `njit(fastmath=True)`, and of a name given to either."""
        if isinstance(node, ast.Call):
            return self._may_compile(node.func)
        name = self._full_name(node)
        return name in self._compilers or bool(_COMPILER.search(name))

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._ordered(node.iter, "looped")
        return node

    visit_comprehension = visit_For

    def visit_YieldFrom(self, node: ast.YieldFrom | ast.Starred | ast.Assign) -> ast.AST:
        """Unpacking is common and cheap, so only files that have sets pay for it."""
        self.generic_visit(node)
        if isinstance(node, ast.Assign):
            target = getattr(node.targets[0], "slice", None)
            unpacks = len(node.targets) == 1 and (
                isinstance(node.targets[0], ast.Tuple | ast.List) or isinstance(target, ast.Slice)
            )
        else:
            unpacks = not isinstance(getattr(node, "ctx", None), ast.Store)
        if unpacks and self._mentions_sets:
            node.value = self._ordered(node.value)
        return node

    visit_Starred = visit_Assign = visit_YieldFrom

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        """`names += a_set`. Checking every `+=` would slow arithmetic."""
        extends = isinstance(node.op, ast.Add) and self._looks_like_a_set(node.value)
        self.generic_visit(node)
        if extends:
            node.value = self._ordered(node.value)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        self.generic_visit(node)
        if self._mentions_sets:
            node.value = _ask("printable", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute | ast.Name) -> ast.AST:
        name = self._full_name(node)
        if isinstance(node.ctx, ast.Load) and stand_ins.has_stand_in(name):
            return _ask("stand_in", node, name)
        return self.generic_visit(node)

    visit_Name = visit_Attribute

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        if node.arg == "key" and (name := self._full_name(node.value)) in ("id", "hash"):
            node.value = _ask("stand_in", node.value, name)
            return node
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = self._full_name(node.func)
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        may_compile = node.args and self._may_compile(node.func)
        self.generic_visit(node)
        arguments: list[Any] = node.args
        if may_compile and method not in _METHODS:
            node.func = _ask("compiler", node.func)
        elif name in stand_ins.GENERATOR_MAKERS or (
            name in ("id", "hash") and node not in self._only_compared
        ):
            node.func = _ask("stand_in", node.func, name)
        elif method == "pop" and not arguments and isinstance(node.func, ast.Attribute):
            node.func.value = _ask("poppable", node.func.value)
        elif method == "__iter__" and not arguments and isinstance(node.func, ast.Attribute):
            node.func.value = self._ordered(node.func.value)
        elif len(arguments) == 1 and name in ("iter", "str", "repr"):
            if not isinstance(arguments[0], ast.Starred) and name not in self._functions:
                how = "peekable" if node in self._only_peeked else "ordered"
                arguments[0] = _ask(how if name == "iter" else "printable", arguments[0])
        elif name in ("json.dump", "json.dumps"):
            for keyword in [each for each in node.keywords if each.arg == "default"]:
                keyword.value = _ask("converter", keyword.value)
        elif name == "functools.reduce":
            self._order_arguments(node, slice(1, 2))
        elif name in _ITERATE_ALL or name.startswith(("itertools.", "heapq.n")):
            converts = name == "map" and arguments and _last_name(arguments[0]) in ("list", "tuple")
            if name != "itertools.repeat":
                self._order_arguments(node, slice(1 if name in ("map", "filter") else 0, None))
            if converts:
                arguments[0] = _ask("converter", arguments[0])
        elif (
            name in _ITERATE_FIRST
            or method in _METHODS
            or (name in _TIES_SHOW_ORDER and node.keywords and len(arguments) == 1)
        ):
            self._order_arguments(node, slice(1))
        return node
