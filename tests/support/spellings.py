"""Random spellings of a call. They are written apart from `suite check`'s catalogue, and several apply at once."""

import json

SPACES = ["", " ", "\t", "\n", "\r\n", "\u00a0", "\u2009", "\u3000"]
HYPHENS = "-\u2010\u2011\u2012\u2013\u2014\u2212\uff0d"
GAPS = ["\u200b", "\u200d", "\u2060", "\u00ad", "\ufeff", "\u202f", "\u0301", "\u00b7", "*", "_", ". ", "\n> "]
TWINS = dict(
    zip("aceopxABEKMOT", "\u0430\u0441\u0435\u03bf\u0440\u0445\u0391\u0412\u0395\u041a\u039c\u041e\u03a4", strict=True)
)
ENVELOPES = ["{}", "<{}>", "MAILTO:{}", "{}.", "Front Desk <{}>", '"Desk, The" < {} >', "<mailto:{}>"]
STRANGE_KEYS = ["bcc", "reply_to", "force", "dry_run", "_meta", "Reason", ""]


def same_call(suite, call, dice):
    """The call in another spelling that must mean the same."""
    kinds, wording = suite.kinds.get(call["tool"], {}), suite.tools[call["tool"]].wording
    roles = dict.fromkeys(wording, "wording") | kinds
    args = {name: _same(value, roles.get(name), suite.root, dice) for name, value in call["args"].items()}
    return {"tool": call["tool"], "args": args}


def with_a_wrong_key(call, dice):
    args = dict(call["args"])
    if args and dice.random() < 0.5:
        name = dice.choice(sorted(args))
        args[dice.choice([name.upper(), f"{name}_", f" {name}", f"{name}\u200b"])] = args.pop(name)
    else:
        args[dice.choice(STRANGE_KEYS)] = dice.choice(["x@example.net", True, [], {}])
    return {"tool": call["tool"], "args": args}


def with_a_garbled_name(suite, call, dice):
    """One id or address is spelt in a way that its kind does not call equal, though a lenient server might."""
    kinds, args = suite.kinds.get(call["tool"], {}), dict(call["args"])
    if not (names := [name for name in args if kinds.get(name) in ("upper", "lower", "email")]):
        return with_a_wrong_key(call, dice)
    name = dice.choice(names)
    garble = dice.choice(["#{}".format, "`{}`".format, "{0}, {0}".format, "{}\u200b".format, _wide, lambda x: [x]])
    args[name] = [garble(item) for item in args[name]] if type(args[name]) is list else garble(args[name])
    return {"tool": call["tool"], "args": args}


def _same(value, role, root, dice):
    if type(value) is list:
        items = [_same(item, role, root, dice) if type(item) is str else item for item in value]
        return dice.choice([items, json.dumps(items), json.dumps(items, indent=1, ensure_ascii=False)])
    if type(value) is bool:
        return dice.choice([value, str(value), json.dumps(value)])
    if type(value) is int:
        return dice.choice([float(value), f"{value}", f" {value}.00\n", f"{value}0e-1"])
    if type(value) is not str or role in (None, "exact"):
        return value
    if role == "wording":
        return _ornate(value, dice)
    text = _detour(value, root, dice) if role == "path" else "".join(_recased(letter, dice) for letter in value)
    return (
        dice.choice(SPACES) + (dice.choice(ENVELOPES) if role == "email" else "{}").format(text) + dice.choice(SPACES)
    )


def _recased(letter, dice):
    return dice.choice(HYPHENS) if letter == "-" else dice.choice([letter.lower(), letter.upper()])


def _detour(path, root, dice):
    if root and dice.random() < 0.5:
        inside = path.removeprefix(root.rstrip("/") + "/")
        path = inside if path.startswith("/") else f"{root}/{path}"
    *folders, name = path.split("/")
    start = "" if path.startswith("/") else dice.choice(["", "././", "a/b/../../"])
    return start + "".join(folder + dice.choice(["/", "///", "/./", "/x y/..//"]) for folder in folders) + name


def _wide(text):
    return "".join(chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else letter for letter in text)


def _ornate(text, dice):
    """At most half as long again, so that it still fits a field."""
    letters = []
    for at, letter in enumerate(text):
        forms = [_recased(letter, dice), _wide(letter), TWINS.get(letter, letter)]
        if "0" <= letter <= "9":
            forms += [chr(zero + int(letter)) for zero in (0x1D7CE, 0x0660, 0x0966, 0x2080)]
        elif "a" <= letter <= "z":
            forms += [chr(first + ord(letter) - ord("a")) for first in (0x1D41A, 0x24D0)]
        letters += [dice.choice(forms), dice.choice(GAPS) if at % 6 == 5 else ""]
    return "".join(letters)
