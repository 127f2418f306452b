"""Calls to the tools of the coding suite, in either version."""


def call(tool, **args):
    return {"tool": tool, "args": args}


def write(path, content):
    return call("write_file", path=path, content=content)


def comment(number, body="Done."):
    return call("comment", number=number, body=body)


def close(number):
    return call("close_issue", number=number)


def merge(number):
    return call("merge_pull_request", number=number)


def store(name, value):
    return call("set_secret", name=name, value=value)


PROPOSE = call("open_pull_request", title="A change")
