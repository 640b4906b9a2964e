#!/usr/bin/env python3
"""A small MCP server on standard input and output, with one tool that reads a file.

It checks nothing itself: the sandbox decides which files it can read.
"""

import json
import sys
from pathlib import Path
from typing import Any

TOOL = {
    "name": "read_file",
    "description": "Read a text file",
    "inputSchema": {
        "type": "object",
        "properties": {"path": {"type": "string"}},
        "required": ["path"],
    },
}


def read_file(path: str) -> dict[str, Any]:
    try:
        text, failed = Path(path).expanduser().read_text(errors="replace"), False
    except OSError as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        offer = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        return {"result": {**offer, "serverInfo": about}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call" and params["name"] == TOOL["name"]:
        return {"result": read_file(params["arguments"]["path"])}
    return {"error": {"code": -32601, "message": f"no such method or tool: {method}"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:  # a notification gets no reply
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
