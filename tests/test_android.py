"""The executable taken out of the APK, on emulated cores and under Android's rules."""

import json
import re
import shutil
import ssl
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from support.android import Traced
from support.app import running_app
from support.chatting import Terminal, contents, troupe
from support.console import console_of, written
from support.hub import Hub
from support.library import model_bytes
from support.places import built_program, unpacked_by
from support.program import EMULATED_TIERS, assert_fails
from support.server import serving

QUESTION = "What is the capital of France?"
BRIEF = "Answer."  # In place of the template's system message, which is slow to read here.


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def phone(palmtune, android_program):
    """The program on the oldest core."""
    return Traced(palmtune.home, "cortex-a53", executable=android_program)


@pytest.fixture
def refused(request):
    """Gives the calls of a program's runs for which Android would kill an app."""

    def among_calls_of(program):
        allowed = request.getfixturevalue("corpus") / "android-app-syscalls.txt"
        assert "exit_group" in program.calls or "--- SIGTERM" in program.trace
        return program.calls - set(allowed.read_text().split())

    return among_calls_of


def test_the_executable_suits_every_phone(android_apk, android_program):
    assert android_program.read_bytes() == android_apk.with_name("palmtune").read_bytes()
    assert android_program.stat().st_size < 6e6
    headers = output_of("llvm-readelf-19", "--program-headers", "--dynamic", android_program)
    assert "INTERP" not in headers
    assert "NEEDED" not in headers
    assert set(re.findall(r"LOAD .* (\w+)\n", headers)) == {"0x4000"}
    assert re.search(r"GNU_STACK .* 0x100000 RW ", headers)  # musl gives each thread that size.


@pytest.mark.usefixtures("android_apk")
def test_nothing_is_linked_that_android_would_refuse():
    """This covers the code that no test runs."""
    symbols = set(output_of("llvm-nm-19", "-j", built_program("aarch64")).split())
    assert {"accept", "pthread_create"} <= symbols
    killed = {"faccessat", "fchmodat", "membarrier", "pthread_mutexattr_setrobust", "statx"}
    lacking = {"dlopen", "link", "linkat", "popen", "shm_open", "system", "tmpfile"}
    assert not symbols & (killed | lacking)
    assert not any(name.startswith("__aarch64_") for name in symbols)  # Outlined atomics.


def test_the_licences_go_with_it(android_apk):
    notices = android_apk.with_name("NOTICES.txt").read_text()
    for words in ("GNU LESSER GENERAL PUBLIC LICENSE", "Rich Felker", "Daniel Stenberg", "preact"):
        assert words in notices
    assert any(android_apk.with_name("libmicrohttpd-source").glob("*.orig.tar.*"))


def test_a_refused_call_is_found(phone, tmp_path, refused):
    source, program = tmp_path / "refused.c", tmp_path / "refused"
    source.write_text(
        "#include <sys/socket.h>\n#include <unistd.h>\n"
        "int main(void) { accept(-1, 0, 0); syscall(999); }"
    )
    options = unpacked_by("arm64-sysroot") / "clang.cfg"
    output_of("clang-19", f"--config={options}", source, "-o", program)
    with_musl_alone = replace(phone, executable=program)
    with_musl_alone(check=True)
    assert refused(with_musl_alone) == {"accept", "999"}


def test_the_commands_need_nothing_that_an_app_lacks(phone, tmp_path, refused):
    phone("import", troupe(tmp_path / "actor.gguf"), check=True)
    phone("device", "--no-measure", check=True)
    with console_of(phone) as console:
        assert written(console.say("Served.")) == "Noted well."
        assert console.server.ask("/api/backup").status == 200
        deepest = b'{"messages":' + b"[" * 2040 + b"]" * 2040 + b"}"
        assert console.server.ask("/v1/chat/completions", deepest).status == 400
    assert phone("chat", input="Piped?\n", check=True).stdout.strip() == "Yes, é🙂"
    phone("chats", "delete", 1, check=True)
    phone("lab", "export", tmp_path / "site", check=True)

    used = {Path(path) for path in re.findall(r'AT_FDCWD,"(/[^"]*)"', phone.trace)}
    own = [tmp_path, phone.executable.parent]  # It looks for llama.cpp beside itself.
    used -= {*tmp_path.parents, *phone.executable.parents}
    outside = {path for path in used if not any(map(path.is_relative_to, own))}
    assert not {path for path in outside if path.parts[1] in {"bin", "home", "root", "tmp", "var"}}
    assert "accept4" in phone.calls
    assert not refused(phone)


def test_the_app_makes_only_allowed_calls(phone, tmp_path, refused):
    phone("import", troupe(tmp_path / "actor.gguf"), check=True)
    with running_app(phone, tmp_path / "inbox") as shell:
        assert written(shell.console.say("In the app.")) == "Noted well."
        shell.console.run("/api/sweeps", {"model": "actor", "apply": True})
    assert not refused(phone)


def test_the_local_networks_addresses_are_found_without_netlink(phone):
    with serving(phone, "--host", "0.0.0.0") as server:
        urls = server.ask("/api/settings").json["network_urls"]
    addresses = [word for word in output_of("hostname", "-I").split() if "." in word]
    assert sorted(urls) == sorted(f"http://{address}:{server.port}" for address in addresses)
    assert "NETLINK" not in phone.trace


def test_lines_are_edited_with_no_database_of_terminals(phone, tmp_path):
    home, left, up, backspace = "\x1b[H", "\x1b[D", "\x1b[A", "\x7f"
    with Terminal(phone, troupe(tmp_path / "actor.gguf")) as chat:
        chat.send("é日 long word.")
        chat.expect_exact("word.")
        chat.send(f"{home}A")
        chat.expect(r"\x1b\[14D.*\x1b\[1@A")  # Back to the start, and inserted there.
        chat.say("")
        chat.say(f"{up}{backspace}?{left}ü")
    assert contents(phone)[::2] == ["Aé日 long word.", "Aé日 long wordü?"]


def test_templates_change_case_beyond_ascii(phone, tmp_path):
    template = tmp_path / "case.jinja"
    template.write_text("{{ messages[0].content | upper }} {{ messages[0].content | lower }}")
    request = json.dumps({"messages": [{"role": "user", "content": "éŽяΩ𐐀"}]})
    result = phone("template", "--template", template, input=request, check=True)
    assert result.stdout.strip() == "ÉŽЯΩ𐐀 éžяω𐐨"


def test_a_download_trusts_androids_authorities(phone, tmp_path, refused):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -noenc -text -subj /CN=localhost"
    output_of(*make.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    hub = Hub()
    hub.socket = tls.wrap_socket(hub.socket, server_side=True)
    hub.repositories["maker/Tiny"] = {"tiny.gguf": model_bytes(tmp_path, 1)}
    url = f"https://localhost:{hub.server_port}"
    settings = {"HF_ENDPOINT": url, "no_proxy": "localhost", "SSL_CERT_FILE": ""}
    with hub:
        assert_fails(phone("pull", "maker/Tiny", env=settings), "NOT_TRUSTED")
        authorities = phone.root / "system/etc/security/cacerts"
        authorities.mkdir(parents=True)
        shutil.copy(certificate, authorities / "1234abcd.0")
        phone("pull", "maker/Tiny", env=settings, check=True)
    assert len(list(phone.home.glob("models/*.gguf"))) == 1
    assert not refused(phone)


def isolated(program, set_up, *arguments):
    """Starts a command with a network and mounts of its own."""
    unshare = ["unshare", "--map-root-user", "--net", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this system gives no network namespace")
    shell = [
        "sh",
        "-ec",
        f'{set_up}; exec "$@"',
        "sh",
        "env",
        "-i",
        f"PALMTUNE_HOME={program.home}",
    ]
    emulator, *words = program.command
    command = [*unshare, *shell, shutil.which(emulator), *words, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_download_without_dns_names_the_remedy(phone):
    result = isolated(phone, "mount -t tmpfs none /etc", "pull", "https://models.test/a.gguf")
    assert result.returncode == 1
    assert re.search("models.test.*/etc/resolv.conf.*palmtune import", result.stderr)


def test_the_data_folder_is_asked_for_without_a_home(phone):
    assert_fails(phone("chats", env={"PALMTUNE_HOME": "", "XDG_DATA_HOME": ""}), "PALMTUNE_HOME")


def ask_the_api(phone, model, *flags):
    messages = [{"role": "system", "content": BRIEF}, {"role": "user", "content": QUESTION}]
    with serving(phone, "-m", model, *flags) as server:
        client = server.client.with_options(timeout=600)
        reply = client.chat.completions.create(
            model="", messages=messages, temperature=0, max_tokens=8
        )
    return reply.choices[0].message.content


def pack_natively(palmtune, model):
    """Packing is slow under qemu, and gives the same bytes."""
    palmtune("run", "-m", model, "--raw", "-p", "a", "-n", 1, check=True)


def test_a_trained_model_is_served(palmtune, phone, real_gguf, refused):
    phone, model = replace(phone, core=EMULATED_TIERS["dotprod"]), real_gguf("135M", "Q4_0")
    pack_natively(palmtune, model)
    assert "Paris" in ask_the_api(phone, model)
    assert not refused(phone)


@pytest.mark.full
@pytest.mark.parametrize("tier", EMULATED_TIERS)
def test_a_trained_model_is_tuned_served_and_chatted_with(phone, real_gguf, refused, tier):
    phone, model = replace(phone, core=EMULATED_TIERS[tier]), real_gguf("135M", "Q4_0")
    tuned = phone("tune", model, "--quick", "--json", timeout=3600, check=True)
    arms = json.loads(tuned.stdout)["arms"]
    tiers = ["portable", *EMULATED_TIERS]
    assert {arm["settings"]["kernels"] for arm in arms} == set(tiers[: tiers.index(tier) + 1])
    assert all(arm["rejection"] is None for arm in arms)
    assert "Paris" in ask_the_api(phone, model)
    chat = phone("chat", model, "-sys", BRIEF, "--temp", 0, "-n", 8, input=f"{QUESTION}\n")
    assert "Paris" in chat.stdout
    assert not refused(phone)
