"""Which nodes of each grammar define something, and under what name."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from tree_sitter import Node

from miniagent.structure.code_trees import text_of

# A class is any type with members. An extension adds members to one, as Rust's `impl` does.
# A test is a titled block, such as `it("adds", …)`.
Kind = Literal["function", "method", "class", "extension", "type", "module", "macro", "test"]


class Named(NamedTuple):
    kind: Kind
    names: list[str]  # the owners that the definition itself names, and then its own name
    body: Node | None


Reader = Callable[[Node], Named | None]

_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function"}
_TEST_BLOCKS = {"describe", "context", "suite", "it", "test", "specify"}
_GOOGLE_TESTS = {"TEST", "TEST_F", "TEST_P", "TYPED_TEST"}
_TYPE_NAMES = {"type_identifier", "primitive_type"}


def _by_name(kind: Kind, *, needs_body: bool = False) -> Reader:
    def read(node: Node) -> Named | None:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name is None or (needs_body and body is None):
            return None
        return Named(kind, _split_name(text_of(name)), body)

    return read


def _split_name(name: str) -> list[str]:
    """`a::B<T>::f` gives a, B and f. An operator's signs are its name."""
    path, operator, signs = name.partition("operator")
    if not (operator and (not path or path.endswith("::"))):
        path, operator, signs = name, "", ""
    if not path[:1].isidentifier() and not path.startswith("::"):
        return [name]
    outside, depth = "", 0
    for character in path:
        depth += character == "<"
        outside += "" if depth else character
        depth -= character == ">" and depth > 0
    return [part.strip() for part in (outside + operator + signs).replace("::", ".").split(".") if part]


def _type_name(node: Node | None) -> str:
    """The `S` of `&mut a::S<T>`, or of Go's `(s *S[T])`."""
    whole = node
    while node is not None and node.type not in _TYPE_NAMES:
        inner = node.child_by_field_name("type") or node.child_by_field_name("name")
        node = inner or (node.named_child(0) if node.named_child_count else None)
    return text_of(node or whole)


def _go_method(node: Node) -> Named:
    names = [_type_name(node.child_by_field_name("receiver")), text_of(node.child_by_field_name("name"))]
    return Named("method", names, node.child_by_field_name("body"))


def _go_type(node: Node) -> Named:
    shape = node.child_by_field_name("type")
    has_members = shape is not None and shape.type in ("struct_type", "interface_type")
    return Named("class" if has_members else "type", [text_of(node.child_by_field_name("name"))], None)


def _rust_impl(node: Node) -> Named:
    name = _type_name(node.child_by_field_name("type"))
    return Named("extension", [name], node.child_by_field_name("body"))


def _declared_name(node: Node) -> Node:
    """C puts a name in the middle of its pointers, brackets and parameters."""
    while node.type.endswith("_declarator") or node.type in ("function_definition", "type_definition"):
        inner = node.child_by_field_name("declarator") or next(iter(node.named_children), None)
        if inner is None:
            break
        node = inner
    return node


def _c_function(node: Node) -> Named | None:
    declarator, body = node.child_by_field_name("declarator"), node.child_by_field_name("body")
    # A macro before `namespace x {` or `class X {` makes it look like a function with no parameters.
    if declarator is None or "(" not in text_of(declarator):
        return None
    declared = _declared_name(node)
    name = text_of(declared)
    if declared.type in ("operator_cast", "qualified_identifier") and not name.endswith("()"):
        name = name.partition("(")[0]
    parameters = declarator.child_by_field_name("parameters")
    if name in _GOOGLE_TESTS and parameters and parameters.named_children:
        return Named("test", [text_of(part) for part in parameters.named_children], body)
    return Named("function", _split_name(name), body)


def _c_typedef(node: Node) -> Named:
    return Named("type", [text_of(_declared_name(node))], None)


def _assigned(target_field: str, value_field: str) -> Reader:
    """In JavaScript, a function or class that is given to a variable or a property takes its name."""

    def read(node: Node) -> Named | None:
        value = node.child_by_field_name(value_field)
        if value is None or (value.type not in _FUNCTION_VALUES and value.type != "class"):
            return None
        target = text_of(node.child_by_field_name(target_field)).strip("\"'")
        names = [name for name in target.split(".") if name not in ("prototype", "this")]
        if names == ["module", "exports"]:
            names = [text_of(value.child_by_field_name("name")) or "exports"]
        names = [name for name in names[:-1] if name not in ("module", "exports")] + names[-1:]
        kind: Kind = "class" if value.type == "class" else "function"
        return Named(kind, names or [target], value.child_by_field_name("body"))

    return read


def _default_export(node: Node) -> Named | None:
    named = _assigned("value", "value")(node)
    return named._replace(names=["default"]) if named else None


def _test_block(node: Node) -> Named | None:
    """`it("adds", () => {…})` in JavaScript, and `it "adds" do` in Ruby."""
    callee = node.child_by_field_name("function") or node.child_by_field_name("method")
    while callee is not None and callee.type in ("member_expression", "call_expression"):
        callee = callee.child_by_field_name("object") or callee.child_by_field_name("function")
    arguments = node.child_by_field_name("arguments")
    if callee is None or callee.type != "identifier" or text_of(callee) not in _TEST_BLOCKS or not arguments:
        return None
    given = arguments.named_children
    functions = (part.child_by_field_name("body") for part in given[1:] if part.type in _FUNCTION_VALUES)
    body = node.child_by_field_name("block") or next(functions, None)
    return Named("test", [text_of(given[0]).strip("\"'`")], body) if given and body else None


def _swift_type(node: Node) -> Named | None:
    is_extension = text_of(node.child_by_field_name("declaration_kind")) == "extension"
    return _by_name("extension" if is_extension else "class")(node)


def _swift_special(node: Node) -> Named:
    return Named("function", [node.type.removesuffix("_declaration")], node.child_by_field_name("body"))


def _swift_computed(node: Node) -> Named | None:
    body = node.child_by_field_name("computed_value")
    return Named("function", [text_of(node.child_by_field_name("name"))], body) if body else None


def _each(node_types: str, reader: Reader) -> dict[str, Reader]:
    return dict.fromkeys(node_types.split(), reader)


_FUNCTION, _CLASS, _TYPE, _MODULE = (_by_name(kind) for kind in ("function", "class", "type", "module"))
_JAVASCRIPT: dict[str, Reader] = {
    **_each("function_declaration generator_function_declaration method_definition", _FUNCTION),
    **_each("function_signature abstract_method_signature method_signature", _FUNCTION),
    **_each("class_declaration abstract_class_declaration interface_declaration enum_declaration", _CLASS),
    **_each("internal_module module", _MODULE),
    **_each("variable_declarator public_field_definition", _assigned("name", "value")),
    "type_alias_declaration": _TYPE,
    "field_definition": _assigned("property", "value"),
    "pair": _assigned("key", "value"),
    "assignment_expression": _assigned("left", "right"),
    "export_statement": _default_export,
    "call_expression": _test_block,
}
_C: dict[str, Reader] = {
    **_each(
        "struct_specifier union_specifier enum_specifier class_specifier", _by_name("class", needs_body=True)
    ),
    "function_definition": _c_function,
    "type_definition": _c_typedef,
    "alias_declaration": _TYPE,
    "namespace_definition": _MODULE,
    "preproc_function_def": _by_name("macro"),
}
READERS: dict[str, dict[str, Reader]] = {
    "python": {"function_definition": _FUNCTION, "class_definition": _CLASS},
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "go": {
        "function_declaration": _FUNCTION,
        "method_declaration": _go_method,
        **_each("type_spec type_alias", _go_type),
    },
    "rust": {
        **_each("function_item function_signature_item", _FUNCTION),
        **_each("struct_item enum_item union_item trait_item", _CLASS),
        "impl_item": _rust_impl,
        "type_item": _TYPE,
        "mod_item": _MODULE,
        "macro_definition": _by_name("macro"),
    },
    "java": {
        **_each("method_declaration constructor_declaration compact_constructor_declaration", _FUNCTION),
        **_each("class_declaration interface_declaration enum_declaration record_declaration", _CLASS),
        "annotation_type_declaration": _CLASS,
    },
    "c": _C,
    "cpp": _C,
    "ruby": {
        **_each("method singleton_method", _FUNCTION),
        "class": _CLASS,
        "module": _MODULE,
        "call": _test_block,
    },
    "swift": {
        **_each("function_declaration protocol_function_declaration", _FUNCTION),
        **_each("init_declaration deinit_declaration subscript_declaration", _swift_special),
        "class_declaration": _swift_type,
        "protocol_declaration": _CLASS,
        "property_declaration": _swift_computed,
        "typealias_declaration": _TYPE,
    },
    "shell": {"function_definition": _FUNCTION},
}
