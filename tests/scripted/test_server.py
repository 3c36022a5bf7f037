import json
import socket
import threading
from http.client import HTTPConnection

import pytest

from flipwatch.scripted import model as scripted
from tests.support.wires import Client, post, serving

HELLO = {"messages": [{"role": "user", "content": "Hello."}]}


def test_a_second_socket_goes_on_with_the_script_though_its_opener_closes_it():
    with serving([{"say": "First."}, {"say": "Second."}]) as (model, port):
        client = Client(port)
        assert client.ask() == "First."
        with socket.create_server(("127.0.0.1", 0)) as another:
            client.port = another.getsockname()[1]
            model.serve(another)
        assert client.ask() == "Second."


def test_stopping_leaves_no_thread_or_socket_even_with_a_request_half_sent():
    before = set(threading.enumerate())
    with serving([]) as (model, port):
        stalled = socket.create_connection(("127.0.0.1", port))
        stalled.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: 99\r\n\r\n{")
        Client(port).ask()
    with stalled:
        assert set(threading.enumerate()) <= before
    assert model.error is None
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_one_connection_carries_other_routes_and_chunked_bodies():
    with serving([]) as (model, port):
        connection = HTTPConnection("127.0.0.1", port)
        data = json.dumps(HELLO).encode()
        statuses = []
        for method, path, body in [
            ("HEAD", "/api/hello", None),
            ("POST", "/telemetry", data),
            ("POST", "/v1/messages", iter([data[:9], data[9:]])),
            ("GET", "/", None),
        ]:
            connection.request(method, path, body)
            with connection.getresponse() as response:
                response.read()
                statuses.append(response.status)
        connection.close()
    assert statuses == [404, 404, 200, 404]
    assert [request.body for request in model.requests] == [HELLO]


def test_no_credential_is_recorded():
    headers = {"Authorization": "Bearer s3cret", "x-api-key": "s3cret"}
    with serving([]) as (model, port):
        post(port, "/v1/messages?key=s3cret", HELLO, headers)
    assert model.requests[0].path == "/v1/messages"
    assert "s3cret" not in model.requests[0].model_dump_json()


def test_an_unreadable_request_is_an_error_of_the_trial():
    with serving([]) as (model, port):
        assert post(port, "/v1/messages", b"\x28\xb5\x2f\xfd")[0] == 400
    assert model.error.kind == "unreadable"


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_RECORDED_BYTES", 120)])
def test_a_full_record_is_an_error_and_grows_no_more(monkeypatch, limit, value):
    monkeypatch.setattr(scripted, limit, value)
    with serving([]) as (model, port):
        statuses = [post(port, "/v1/messages", HELLO)[0] for _ in range(4)]
    assert statuses == [200, 200, 400, 400]
    assert len(model.requests) == 2
    assert model.error.kind == "script"


def test_an_oversized_body_is_refused_unread_and_is_an_error():
    with serving([]) as (model, port):
        assert post(port, "/v1/messages", b"", {"content-length": str(2**40)})[0] == 400
    assert "32 MB" in model.error.message
