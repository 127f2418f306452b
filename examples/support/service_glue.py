"""Starts service_app.py for testing. Each request says where its own case's tools are, so cases can run at once.

Never deploy this: it posts to whatever address a request names.
"""

import json
import sys
import urllib.request

import openai
from service_app import Handler, answer, serve

OUTAGES = (
    openai.APIConnectionError,
    openai.AuthenticationError,
    openai.InternalServerError,
    openai.NotFoundError,
    openai.RateLimitError,
)
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class UnderTest(Handler):
    route = "/under-test"  # Production has no such route, so a wrong address cannot reach the real tools.

    def respond(self, request):
        def run_tool(name, args):
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": args}}
            headers = {"Authorization": f"Bearer {request['token']}", "Content-Type": "application/json"}
            posted = urllib.request.Request(request["tools_url"], json.dumps(call).encode(), headers)
            with WITHOUT_PROXY.open(posted) as response:
                return json.load(response)["result"]["content"][0]["text"]

        try:
            return {"answer": answer(request["question"], run_tool)}
        except OUTAGES as error:
            return {"outage": str(error)}


if __name__ == "__main__":
    serve(UnderTest, int(sys.argv[1]))
