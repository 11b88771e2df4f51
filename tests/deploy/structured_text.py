"""Runs the small part of Structured Text that the PLC program uses, and faults where a PLC would overflow."""

import re
from types import SimpleNamespace

RANGES = {"BOOL": (0, 1), "INT": (-(2**15), 2**15 - 1), "UINT": (0, 2**16 - 1), "DINT": (-(2**31), 2**31 - 1)}
WORDS = {"AND": "and", "OR": "or", "NOT": "not", "MOD": "%", "TRUE": "True", "FALSE": "False", "MAX": "max"}
STATEMENTS = (
    (r"IF (.*) THEN", r"if \1:"),
    (r"ELSIF (.*) THEN", r"elif \1:"),
    (r"ELSE", "else:"),
    (r"FOR (\S+) := (\d+) TO (\d+) DO", r"for \1 in range(\2, \3 + 1):"),
    (r"END_(IF|FOR);", ""),
    (r"(\S+)\(IN := (.*), PT := T#(\d+)ms\);", r"\1.call(\2, \3 / 1000, now)"),
    (r"(\S+) := (.*);", r"\1 = \2"),
)


def fitted(value, kind):
    assert RANGES[kind][0] <= value <= RANGES[kind][1], f"{value} does not fit {kind}"
    return value


class Array(list):
    def __init__(self, kind, values):
        super().__init__(fitted(value, kind) for value in values)
        self.kind = kind

    def __getitem__(self, index):
        assert index >= 0
        return super().__getitem__(index)

    def __setitem__(self, index, value):
        assert index >= 0
        super().__setitem__(index, fitted(value, self.kind))


class OnDelay:
    Q, since = False, None

    def call(self, on, delay_s, now):
        self.since = (now if self.since is None else self.since) if on else None
        self.Q = on and now - self.since >= delay_s


class FunctionBlock(SimpleNamespace):
    """An instance after a restart. Its variables are its attributes; `scan` runs its body once."""

    def __init__(self, source, **values):
        declarations, body = re.sub(r"\(\*.*?\*\)", "", source, flags=re.S).rsplit("END_VAR", 1)
        found = re.findall(r"(\w+) : (?:ARRAY\[0\.\.(\d+)\] OF )?(\w+);", declarations)
        assert len({name.upper() for name, *_ in found}) == len(found), "Structured Text ignores letter case"
        vars(self)["kinds"] = {name: kind for name, _, kind in found}
        for name, last, kind in found:
            vars(self)[name] = OnDelay() if kind == "TON" else Array(kind, [0] * (int(last) + 1)) if last else 0
        for name, value in values.items():
            setattr(self, name, value)
        lines = map(self._to_python, body.replace("END_FUNCTION_BLOCK", "").splitlines())
        vars(self)["code"] = compile("\n".join(lines), "function block", "exec")

    def __setattr__(self, name, value):
        kind = self.kinds[name]
        vars(self)[name] = Array(kind, value) if isinstance(vars(self)[name], Array) else fitted(value, kind)

    def scan(self, now):
        conversions = {"INT_TO_DINT": int, "UINT_TO_DINT": int, "DINT_TO_INT": lambda value: fitted(value, "INT")}
        exec(self.code, {"block_": self, "now": now, **conversions})

    def _to_python(self, line):
        indent, statement = re.match(r"( *)(.*?) *$", line).groups()
        if not statement:
            return ""
        statement = re.sub(r"(?<![<>:])=", "==", statement).replace("<>", "!=")
        statement = re.sub(r"\w+", lambda word: self._word(word[0]), statement)
        form, python = next(pair for pair in STATEMENTS if re.fullmatch(pair[0], statement))
        return indent + re.sub(f"^{form}$", python, statement)

    def _word(self, word):
        return f"block_.{word}" if word in self.kinds else WORDS.get(word, word)
