"""A llama-server that misbehaves on request. `install` writes one; it runs this file.

Unless it hands over to a real one, it answers at once and ignores the model, so its answers are
wrong. It logs each start to `calls.jsonl` beside itself.
"""

import json
import os
import resource
import shlex
import signal
import socketserver
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

SHARED_HELP = """
-t,    --threads N
-tb,   --threads-batch N
-c,    --ctx-size N
-b,    --batch-size N
-ub,   --ubatch-size N
-ctk,  --cache-type-k TYPE
-ctv,  --cache-type-v TYPE
-dev,  --device <dev1,dev2,..>
--list-devices
-ngl,  --gpu-layers, --n-gpu-layers N
--override-kv KEY=TYPE:VALUE
-m,    --model FNAME
-np,   --parallel N
--host HOST                             or bind to an UNIX socket if the address ends with .sock
--slot-save-path PATH
--no-webui
--no-context-shift
"""
OLD_HELP = SHARED_HELP + "-fa,   --flash-attn                     enable it, as --fit never will\n"
NEW_HELP = (
    SHARED_HELP
    + """-fa,   --flash-attn [on|off|auto]
--rpc SERVERS
-fit,  --fit [on|off]
-cram, --cache-ram N
--jinja, --no-jinja
--offline
"""
)
SIGNALS = {"crash": signal.SIGSEGV, "sigill": signal.SIGILL}
FIRST_TOKEN = 100


def install(
    folder: Path,
    *,
    fault: str | None = None,
    at: str = "completion",
    on_device: str | None = None,
    devices: dict[str, str] | None = None,
    old: bool = False,
    real: Path | None = None,
) -> Path:
    """Writes `folder`/llama-server. Writing it again changes what the next start does.

    fault      "crash", "sigill", "hang", "exit", "wrong" or "nan"
    at         "help", "load", "completion", or "token" for after the first one
    on_device  the fault needs this --device
    devices    descriptions by name, such as {"Vulkan0": "Mali-G715"}
    old        shows and takes the flags of mid-2025
    real       a llama-server that runs the model, on the CPU, whenever no fault applies
    """
    settings = {"fault": fault, "at": at, "on_device": on_device, "devices": devices or {}}
    settings |= {"old": old, "real": real and str(real), "log": str(folder / "calls.jsonl")}
    words = shlex.join([sys.executable, "-IS", __file__, json.dumps(settings)])
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "llama-server"
    program.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    program.chmod(0o755)
    return program


def calls(program: Path) -> list[dict[str, Any]]:
    """The `pid`, `arguments`, `environment` and `folder` of each start with a model."""
    log = program.with_name("calls.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def misbehave(settings: dict[str, Any], moment: str) -> None:
    fault = settings["fault"]
    if settings["at"] != moment or fault in {None, "wrong", "nan"}:
        return
    print(f"fake error: {fault} at {moment}\nlast words", file=sys.stderr, flush=True)
    if fault in SIGNALS:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.raise_signal(SIGNALS[fault])
    if fault == "hang":
        time.sleep(3600)
    os._exit(1)


def token_event(request: dict[str, Any], index: int, logprob: float | None) -> dict[str, Any]:
    ranks = range(min(request.get("n_probs", 0), 100))
    top = [{"id": FIRST_TOKEN + i, "logprob": logprob and logprob * (i + 1)} for i in ranks]
    chosen = {"id": FIRST_TOKEN, "bytes": [*b"a"], "logprob": logprob, "top_logprobs": top}
    return {
        "stop": False,
        "tokens": [FIRST_TOKEN],
        "tokens_predicted": index + 1,
        "completion_probabilities": [chosen],
    }


def serve(settings: dict[str, Any], socket: str) -> None:
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def begin(self, content_type: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()

        def do_GET(self) -> None:
            self.begin("application/json")
            self.wfile.write(b'{"status":"ok"}')

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path != "/completion":
                self.send_error(501)
                return
            self.begin("text/event-stream")
            if "n_probs" in request:  # Only the greeting at the start lacks it.
                misbehave(settings, "completion")
            count = request["n_predict"]
            for index in range(count):
                self.send(token_event(request, index, None if settings["fault"] == "nan" else -0.7))
                if count > 1:
                    misbehave(settings, "token")
            self.send({"stop": True, "stop_type": "limit", "tokens_predicted": count})

        def send(self, event: dict[str, Any]) -> None:
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    misbehave(settings, "load")
    socketserver.ThreadingUnixStreamServer(socket, Handler).serve_forever()


def run_model(settings: dict[str, Any], arguments: list[str], help_text: str) -> None:
    call = {"pid": os.getpid(), "arguments": arguments, "environment": dict(os.environ)}
    with Path(settings["log"]).open("a") as log:
        print(json.dumps(call | {"folder": str(Path.cwd())}), file=log)
    known = " ".join(line[:40] for line in help_text.splitlines()).replace(",", " ").split()
    for before, word in zip(["", *arguments], arguments, strict=False):
        takes_none = settings["old"] and before == "--flash-attn" and word in {"on", "off"}
        if takes_none or (word.startswith("--") and word not in known):
            sys.exit(f"error: invalid argument: {word}")

    device = arguments.index("--device") + 1
    if arguments[device] not in {"none", *settings["devices"]}:
        sys.exit(f'error while handling argument "--device": invalid device: {arguments[device]}')
    if settings["on_device"] not in {None, arguments[device]}:
        settings["fault"] = None
    if settings["real"] and not settings["fault"]:
        arguments[device] = "none"
        os.execv(settings["real"], [settings["real"], *arguments])
    serve(settings, arguments[arguments.index("--host") + 1])


def main(settings: dict[str, Any], arguments: list[str]) -> None:
    help_text = OLD_HELP if settings["old"] else NEW_HELP
    if "--help" in arguments:
        misbehave(settings, "help")
        print(help_text)
    elif "--version" in arguments:
        print("version: 1 (fake)\nbuilt with nothing", file=sys.stderr)
    elif "--list-devices" in arguments:
        print("Available devices:")
        for name, description in settings["devices"].items():
            print(f"  {name}: {description} (4096 MiB, 3072 MiB free)")
    else:
        run_model(settings, arguments, help_text)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
