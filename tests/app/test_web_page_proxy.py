"""The server behind nginx, with TLS and a login, configured as the manual says."""

import re
import shutil
import socket
import subprocess
import types
from pathlib import Path

import httpx
import pytest

from gofish_env import read_records
from tests.app.table_browser import DESKTOP, OTHER_NAME
from tests.app.table_server import PATIENCE, running, wait_until

MANUAL = Path(__file__).parents[2] / "docs" / "play.md"
LOGIN = {"username": "friend", "password": "only for this test"}
TRUSTING = {**DESKTOP, "ignore_https_errors": True, "http_credentials": LOGIN}
TEMPORARY_FILES = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def configure(folder, port, server_port):
    """The manual's configuration, with this test's addresses and files."""
    (site,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace("127.0.0.1:8000", f"127.0.0.1:{server_port}")
    site = site.replace("cards.example.org", OTHER_NAME).replace("/etc/gofish", str(folder))
    addresses = re.findall(r"(?:listen|proxy_pass) (?:http://)?([^\s;]+)", site)
    assert addresses == [f"127.0.0.1:{port}", f"127.0.0.1:{server_port}"]
    temporary = "".join(f"{kind}_temp_path {folder / kind};" for kind in TEMPORARY_FILES)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; events {{}}"
        f"http {{ access_log /dev/stderr; {temporary} {site} }}"
    )
    (folder / "passwords").write_text("{username}:{{PLAIN}}{password}\n".format(**LOGIN))
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    certify += f" -out certificate.pem -subj /CN={OTHER_NAME}"
    subprocess.run(["openssl", *certify.split()], cwd=folder, check=True, capture_output=True)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def server(tmp_path):
    """The proxy, which is all that the browsers may reach. `behind` is the table's server."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("the proxy's test needs nginx and openssl on PATH")
    with running(other_hosts=(OTHER_NAME,)) as behind:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        configure(tmp_path, port, behind.port)
        log = tmp_path / "log"
        command = ["nginx", "-e", "stderr", "-p", tmp_path, "-c", tmp_path / "nginx.conf"]
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as nginx:
            try:
                wait_until(lambda: is_listening(port) or nginx.poll() is not None)
                assert nginx.poll() is None, log.read_text()
                url = f"https://{OTHER_NAME}:{port}"
                yield types.SimpleNamespace(url=url, port=port, behind=behind, log=log)
            finally:
                nginx.terminate()


def test_friends_play_reconnect_and_share_a_replay_through_the_proxy(visitor, server):
    direct = {"verify": False, "trust_env": False, "timeout": PATIENCE}
    assert httpx.get(f"https://127.0.0.1:{server.port}", **direct).status_code == 401

    ana = visitor("/#setup", TRUSTING)
    ana.page.select_option("#preset", "tiny")
    ana.page.select_option("#seat-count", "2")
    ana.page.get_by_label("Seat 2 is played by").select_option("person")
    ana.press("Start the game")
    invitation = ana.page.get_by_label("Link for Player 2").input_value()
    assert invitation.startswith(f"{server.url}/table#")
    ben = visitor(invitation, TRUSTING).sit_down()
    ben.wait("playing")
    table = server.behind.table(invitation.split("#")[1])
    visit = table.seats[1].visit
    server.behind.on_loop(lambda: visit.close(1012))
    wait_until(lambda: table.seats[1].visit not in (visit, None))

    game = table.match.game
    while not game.over:
        move, player = table.move, (ana, ben)[game.turn]
        player.wait("asking", move=move)
        player.ask(move)
        player.wait("asking", "playing", "match_over", move=move + 1)
    with ben.page.expect_download() as download:
        ben.page.get_by_role("link", name="Download the record").click()
    assert [list(record.actions) for record in read_records(download.value.path())] == [
        game.actions
    ]

    ana.page.goto(f"{server.url}/replay#{table.id}&move=1&seat=1")
    ana.see("1 of")
    ana.press("Share")
    ben.page.goto(ana.page.get_by_label("Link to this position").input_value())
    ben.see("What Player 2 can work out")
    assert {address.split(":")[0] for address in ben.addresses} == {"https", "wss"}
    assert not any(seat.token in server.log.read_text() for seat in table.seats)
