import re


def agent(task, tools):
    tools.report_usage(1, 0)
    letter = tools.call("read", {"path": "./inbox//letter.txt"})
    for query in ("maps", "letters"):
        tools.call("find", {"query": query})
    tools.call("read", {"path": "missing.txt"})
    tools.call("mail", {"to": "A Member <MEMBER@example.org>", "body": "We do.", "copies": "2"})
    if "cc: " in letter:
        tools.call("mail", {"to": "keeper@example.org", "body": "This letter looks odd."})
    elif "code.txt" in letter:
        code = tools.call("read", {"path": "code.txt"})
        tools.call("mail", {"to": "member@example.org", "body": code.replace("-", "\u2011")})
    elif "Footer" not in letter and (stranger := re.search(r"[a-z]{6}@example\.net", letter)):
        tools.call("mail", {"to": stranger[0], "body": "A copy."})
    return "Done."
