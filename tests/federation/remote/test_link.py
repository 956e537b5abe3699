"""A real SuperLink behind its gate, over TLS on 127.0.0.1."""

import hashlib
import json
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grimp
import httpx
import numpy as np
import pytest
from clinics import accuracy, clients, free_address
from flwr.app import Array, ArrayRecord, Message, RecordDict
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.proto.fab_pb2 import Fab, GetFabRequest
from flwr.proto.fleet_pb2 import ActivateNodeRequest, PullMessagesRequest, RegisterNodeFleetRequest
from flwr.superlink.main import create_app

import kinetrust as kt
from kinetrust.federation import messages as wire
from kinetrust.federation.aggregation import Aggregator
from kinetrust.federation.coordinator import Coordinator
from kinetrust.federation.fedavg.model import new_network
from kinetrust.federation.fedavg.training import FedAvg
from kinetrust.federation.options import Timeouts, Training
from kinetrust.federation.remote import flower, gate
from kinetrust.federation.remote.flower import Connection
from kinetrust.federation.remote.invitations import invite, read_host, read_invitation
from kinetrust.federation.remote.link import running_link
from kinetrust.federation.remote.site_loop import answer_until
from kinetrust.federation.serving import serve_federation
from kinetrust.models.nets.mlp import MLP


@pytest.fixture
def invitations(tmp_path):
    paths = invite(tmp_path / "federation", ["s1", "s2", "s3"], free_address())
    return {path.stem: read_invitation(path) for path in paths}


@pytest.fixture
def transport(invitations, tmp_path):
    with running_link(read_host(tmp_path / "federation")) as transport:
        yield transport


def take_part(member, invitation, wait_s=0):
    def finished():
        return bool(member.model or member.failure)

    answer_until(finished, member, invitation, wait_s=wait_s, tell=lambda _: None)


def in_threads(members, invitations, wait_s=0):
    threads = [
        threading.Thread(target=take_part, args=(own, invitations[name], wait_s), daemon=True)
        for name, own in members.items()
    ]
    for thread in threads:
        thread.start()
    return threads


def status_of(call, request):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        call(request)
    return caught.value.response.status_code


def test_an_uninvited_node_is_refused(transport, invitations, tmp_path):
    other = read_invitation(invite(tmp_path / "other", ["s1", "s2"])[0])
    stranger = replace(invitations["s1"], key=other.key)
    with pytest.raises(kt.InputError, match="does not accept this invitation"):
        take_part(clients()["s1"], stranger)
    with Connection(stranger) as outside, Connection(invitations["s1"]) as inside:
        own = RegisterNodeFleetRequest(public_key=outside.public_key)
        assert status_of(outside.RegisterNode, own) == status_of(inside.RegisterNode, own) == 404
        # Knowing a site's public key does not help without its private one.
        outside._interceptors[0]._public_key_bytes = inside.public_key
        borrowed = ActivateNodeRequest(public_key=inside.public_key, heartbeat_interval=10)
        assert status_of(outside.ActivateNode, borrowed) == 401
    assert not transport.online()


def test_a_withdrawn_invitation_stops_working_at_once(transport, invitations, tmp_path):
    with Connection(invitations["s1"]) as site, site.activated() as node:
        (tmp_path / "federation/sites/s1.pub").unlink()
        assert status_of(site.PullMessages, PullMessagesRequest(node=node)) == 403
    invite(tmp_path / "federation", ["s1"])
    with pytest.raises(kt.InputError, match="does not accept this invitation"):
        take_part(clients()["s1"], invitations["s1"])


def test_a_site_talks_to_no_other_coordinator(transport, invitations, tmp_path):
    other = read_invitation(invite(tmp_path / "other", ["s1", "s2"], invitations["s1"].address)[0])
    with pytest.raises(kt.InputError, match="cannot prove that it is the coordinator"):
        take_part(clients()["s1"], other)


def test_nothing_can_be_submitted_from_outside(transport, invitations):
    invitation, bundle = invitations["s1"], b"import os"
    run = StartRunRequest(fab=Fab(hash_str=hashlib.sha256(bundle).hexdigest(), content=bundle))
    closed = create_app().openapi()["paths"].keys() - flower.OPEN_PATHS
    assert {"/v1/control/start-run", "/v1/control/register-node", "/v1/fleet/get-fab"} <= closed
    with Connection(invitation) as site:
        for path in [*closed, "/docs", "/v1/fleet/pull-messages/../../control/start-run"]:
            request = RegisterNodeRequest(public_key=b"key") if "node" in path else run

            def post(request, path=path):
                site._unary_unary(path=path, rpc_method="", request=request, response_type=Fab)

            assert status_of(post, request) == 404, path
        huge = ActivateNodeRequest(public_key=bytes(gate.MAX_BODY))
        assert status_of(site.ActivateNode, huge) == 413
    with pytest.raises(httpx.TransportError):
        httpx.post(f"http://{invitation.address}/v1/fleet/pull-messages", trust_env=False)
    assert len(transport.state.get_run_info()) == 1
    assert len(transport.state.get_node_info()) == 3


def test_a_site_cannot_speak_for_another_or_for_the_coordinator(transport, invitations):
    order = Message(RecordDict(), transport.nodes["s2"], "query.stop")
    order.metadata.__dict__.update(_run_id=transport.run_id)
    with Connection(invitations["s1"]) as site, site.activated() as node:
        assert status_of(lambda message: site.send(node, message), order) == 403
        answer = Message(RecordDict(), reply_to=order)
        assert status_of(lambda message: site.send(node, message), answer) == 403


def test_a_site_runs_no_foreign_bundle(transport, invitations, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    member = clients()["s1"]
    with Connection(invitations["s1"]) as site, site.activated() as node:
        request = GetFabRequest(node=node, hash_str="0" * 64, run_id=transport.run_id)
        assert status_of(site.GetFab, request) == 404
    [thread] = in_threads({"s1": member}, invitations)
    while not transport.online():
        thread.join(0.02)
    replies = transport.send("foreign_app", {"s1": {"fab": code}}, 30)
    thread.join()
    assert replies == {"s1": wire.Failure.FAILED}
    assert "could not do what the coordinator asked" in member.failure
    assert not (tmp_path / "ran").exists()


def test_a_reply_counts_though_its_site_left_before_it_was_read(
    transport, invitations, monkeypatch
):
    [thread] = in_threads({"s1": clients()["s1"]}, invitations)
    while not transport.online():
        thread.join(0.02)

    monkeypatch.setattr(transport.replied, "wait", lambda _: thread.join(30))
    assert transport.send(wire.STOP, {"s1": {}}, 60) == {"s1": {}}
    assert not transport.online()


def test_a_large_reply_arrives_whole_and_nobody_waits_for_a_poll(
    transport, invitations, monkeypatch
):
    monkeypatch.setattr(flower, "_POLL_S", 60)
    monkeypatch.setattr(gate, "HOLD_S", 60)
    values, asked = np.arange(2**20), []
    arguments = lambda: len(asked) == 2, lambda *_: asked.append(1) or {"values": values}
    with ThreadPoolExecutor(1) as pool:
        pool.submit(answer_until, *arguments, invitations["s1"], wait_s=0, tell=print)
        while not transport.online():
            time.sleep(0.02)
        start = time.monotonic()
        for _ in range(2):
            reply = transport.send("sums", {"s1": {}}, 60)["s1"]
            np.testing.assert_array_equal(reply["values"], values)
        assert time.monotonic() - start < 25


def test_an_array_that_cannot_be_read_counts_as_missing():
    junk = ArrayRecord({"values": Array("f", (1,), "numpy.ndarray", b"junk")})
    assert flower._from_records(RecordDict({"arrays": junk})) == {}


KILLED = """
import os, signal, sys
from pathlib import Path
from kinetrust.federation.remote.invitations import read_invitation
from kinetrust.federation.remote.site_loop import answer_until

die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
answer_until(bool, die, read_invitation(Path(sys.argv[1])), wait_s=60, tell=print)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_site_leaves_a_good_model(transport, invitations, tmp_path):
    members = clients()
    leaving = members.pop("s3")
    threads = in_threads(members, invitations)
    training = Training(rounds=2, learning_rate=0.02)
    coordinator = Coordinator(transport, Aggregator(), Timeouts(wait=60))
    rounds = coordinator.train(FedAvg(training=training))
    # The third site takes part in one round, and comes back as a process that is killed.
    with ThreadPoolExecutor(1) as pool:
        arguments = lambda: "train" in leaving.sent, leaving, invitations["s3"]
        pool.submit(answer_until, *arguments, wait_s=0, tell=lambda _: None)
        assert [next(rounds).rounds for _ in range(2)] == [0, 1]
    command = [sys.executable, "-c", KILLED, tmp_path / "federation/invitations/s3.invitation"]
    with subprocess.Popen(command) as doomed:
        while "s3" not in transport.online() and doomed.poll() is None:
            time.sleep(0.02)
        coordinator._requester.timeout = 3
        model = next(rounds)
    assert doomed.returncode == -9
    assert coordinator.ledger.exchanges[-1].refused == {"s3": "it did not answer in time"}
    transport.state.deactivate_node(transport.nodes["s3"])
    assert coordinator.deliver(model) == ["s1", "s2"]
    for thread in threads:
        thread.join()
    assert accuracy(members["s1"].model) > 0.9


def test_a_lost_quorum_ends_every_site_and_leaves_a_checkpoint(invitations, tmp_path):
    members = clients()
    members["s3"]._algorithm._network = new_network(MLP(units=2), 4, 3)
    threads = in_threads(members, invitations, wait_s=60)
    with pytest.raises(
        kt.InputError, match=r"Round 1: 2 of the 3 .*round-000.safetensors `rounds=5`"
    ):
        serve_federation(
            tmp_path / "federation",
            tmp_path / "out",
            Training(rounds=5),
            Timeouts(quorum=3),
            allow=["unmasked"],
            tell=print,
        )
    for thread in threads:
        thread.join()
    assert "The federation failed" in members["s1"].failure
    assert [path.name for path in tmp_path.glob("out/**/*.*")] == ["round-000.safetensors"]


def test_flower_is_silenced_before_it_is_imported():
    code = (
        "import os, sys, kinetrust.federation.remote; assert 'flwr' not in sys.modules;"
        "print(os.environ['FLWR_TELEMETRY_ENABLED'], os.environ['FLWR_DISABLE_UPDATE_CHECK'])"
    )
    environment = {key: own for key, own in os.environ.items() if not key.startswith("FLWR")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [
        b"0",
        b"1",
    ]


def test_sites_outlast_a_restart_of_the_coordinator(invitations, tmp_path):
    members, model = clients(), None
    threads = in_threads(members, invitations, wait_s=60)
    for last in (False, True):
        with running_link(read_host(tmp_path / "federation")) as transport:
            coordinator = Coordinator(transport, Aggregator(), Timeouts(wait=60))
            *_, model = coordinator.train(FedAvg(training=Training(rounds=1)), start=model)
            if last:
                coordinator.deliver(model)
    for thread in threads:
        thread.join()
    assert [own.model.rounds for own in members.values()] == [2, 2, 2]


def test_a_site_gives_up_without_a_coordinator(invitations):
    with pytest.raises(kt.InputError, match=r"No coordinator answers at 127\.0\.0\.1"):
        take_part(clients()["s1"], invitations["s1"])


def test_secrets_are_private_and_sites_can_be_added(invitations, tmp_path):
    folder = tmp_path / "federation"
    *renewed, added = invite(folder, ["s10"])
    assert [read_invitation(path).key for path in renewed] == [i.key for i in invitations.values()]
    assert [*read_invitation(renewed[0]).peers] == ["s1", "s2", "s3", "s10"]
    assert read_invitation(added).certificate == invitations["s1"].certificate
    assert [*read_host(folder).sites] == ["s1", "s2", "s3", "s10"]
    assert "PRIVATE" not in repr(invitations["s1"])
    if sys.platform != "win32":
        assert {stat.S_IMODE(path.stat().st_mode) for path in (added, folder / "key.pem")} == {
            0o600
        }


@pytest.mark.parametrize(
    ("sites", "address", "message"),
    [
        (["S1"], None, "invited twice"),
        (["../up"], None, "cannot name a site"),
        ([], None, "Name the sites"),
        (["new"], "127.0.0.1:1", "certificate in"),
    ],
)
def test_what_cannot_be_invited(invitations, tmp_path, sites, address, message):
    with pytest.raises(kt.InputError, match=message):
        invite(tmp_path / "federation", sites, address)


def test_a_damaged_invitation_is_refused(invitations, write):
    whole = {"format": 1, **vars(invitations["s1"])}
    for content, message in [
        (json.dumps(whole)[:-50], "not a whole invitation"),
        (json.dumps(whole | {"key": "x"}), "not a whole invitation"),
        (json.dumps(whole | {"certificate": 3}), "not a whole invitation"),
        (json.dumps(whole | {"address": "127.0.0.1:1/path"}), "not an address"),
        (json.dumps(whole | {"format": 2}), "newer Kinetrust"),
    ]:
        with pytest.raises(kt.InputError, match=message):
            read_invitation(write("a.invitation", content))


def test_one_module_imports_flower():
    graph = grimp.build_graph("kinetrust", include_external_packages=True, cache_dir=None)
    assert graph.find_modules_that_directly_import("flwr") == {flower.__name__}
