"""Runtimes that reserve far more than they use work under `memory: 1GB`.

test_agent.py has Claude Code's turn under the same limit.
"""

import json

from support.hogs import assert_stopped
from support.lab import Site
from support.tools import require

pytest_plugins = ["support.lab", "support.agents"]

GIGABYTE = ["--memory", "1GB"]
NODE = """
const kept = Array.from({length: process.argv[1] / 10}, () => Buffer.alloc(10 << 20, 1));
new WebAssembly.Memory({initial: 1, maximum: 65536});
require("child_process").execSync(`sleep ${process.argv[2]}`);
console.log("survived");
"""
JAVA = """
public class Fill {
    public static void main(String[] words) throws Exception {
        byte[] kept = new byte[200 << 20];
        java.util.Arrays.fill(kept, (byte) 1);
        new ProcessBuilder("sleep", "0.3").start().waitFor();
        System.out.println(kept.length >> 20);
    }
}
"""


def test_node(user):
    require("node")
    assert user.confined("node", "-e", NODE, "300", "0.3", flags=GIGABYTE).stdout == "survived\n"
    too_much = user.confined("node", "-e", NODE, "300", "20", flags=["--memory", "200MB"])
    assert_stopped(too_much, "memory")


def test_the_jvm(user):
    require("javac")
    user.write("Fill.java", JAVA)
    assert user.confined("java", "Fill.java", flags=GIGABYTE).stdout == "200\n"


class ResponsesApi(Site):
    def respond(self):
        text = {"type": "output_text", "text": "The mock turn is over."}
        item = {"type": "message", "role": "assistant", "id": "msg_mock", "content": [text]}
        events = [
            {"type": "response.created", "response": {"id": "mock"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "mock"}},
        ]
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        self.reply(stream, Content_Type="text/event-stream")


def test_codex_takes_a_turn(user, lab, install_agents):
    install_agents(user, "codex")
    lab.serve("model.test", port=80, handler=ResponsesApi)
    provider = '{name="mock", base_url="http://model.test/v1", wire_api="responses"}'
    settings = ["-c", "model_provider=mock", "-c", f"model_providers.mock={provider}"]
    command = ["codex", "exec", "--skip-git-repo-check", *settings, "Say hello."]

    result = user.confined(*command, flags=[*GIGABYTE, "--allow", "model.test"], input="")

    assert (result.returncode, result.stdout) == (0, "The mock turn is over.\n")
