"""Puts JSON from standard input through Slack's own SDK.

sdk.py validate          a list of messages, whose blocks must all be valid
sdk.py click URL SECRET  a click's payload, which is signed and posted
"""

import json
import sys
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier


def validate(messages: str) -> None:
    for message in json.loads(messages):
        for ours in message["blocks"]:
            block = Block.parse(ours)
            # Writing it out validates it, and drops every key that the SDK does not know.
            if block is None or block.to_dict() != ours:
                sys.exit(f"the SDK reads {ours} as {block and block.to_dict()}")


def click(payload: str, url: str, secret: str) -> None:
    body, now = urlencode({"payload": payload}), str(int(time.time()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=now, body=body)
    headers = {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": str(signature)}
    request = Request(url, body.encode(), headers)
    build_opener(ProxyHandler({})).open(request, timeout=60).close()


if __name__ == "__main__":
    if sys.argv[1] == "validate":
        validate(sys.stdin.read())
    else:
        click(sys.stdin.read(), *sys.argv[2:])
