"""What `shapedb serve` refuses, and what it answers, without a browser."""

import json
import os
import shlex
import socket
import struct
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
import trimesh


class Response(NamedTuple):
    status: int
    body: bytes


def send_request(url, body=None, headers=None):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    target = url.removeprefix(f"http://{parts.netloc}")
    connection.request("GET" if body is None else "POST", target, body, headers or {})
    with connection.getresponse() as response:
        return Response(response.status, response.read())


def call_endpoint(viewer_url, endpoint, **parameters):
    return send_request(f"{viewer_url}api/{endpoint}", json.dumps(parameters))


def upload_file(viewer_url, name, contents, headers=None):
    return send_request(f"{viewer_url}api/upload?{urlencode({'name': name})}", contents, headers)


def decode_layers(drawing):
    """Returns the mesh of each layer of `drawing` in model coordinates, by role."""
    [header_length] = struct.unpack_from("I", drawing)
    offset = 4 + header_length
    meshes = {}
    for layer in json.loads(drawing[4:offset])["layers"]:
        arrays = []
        for length, dtype in zip(layer["lengths"], ["f4", "f4", "u4", "u4"], strict=True):
            arrays.append(np.frombuffer(drawing, dtype, length, offset))
            offset += 4 * length
        mesh = trimesh.Trimesh(arrays[0].reshape(-1, 3), arrays[2].reshape(-1, 3), process=False)
        meshes[layer["role"]] = mesh.apply_transform(np.reshape(layer["transforms"][0], (4, 4)).T)
    return meshes


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("path", ["", "main.js", "api/status", "api/upload?name=a.stl"])
def test_every_path_requires_the_token(viewer_url, path):
    body = b"{}" if path.startswith("api") else None
    origin, token, _ = viewer_url.rsplit("/", 2)
    assert send_request(viewer_url + path, body).status != 403
    for prefix in ["", f"{token[:-1]}/", f"{token}0/", f"x/../{token}/"]:
        response = send_request(f"{origin}/{prefix}{path}", body)
        assert response.status == 403
        assert token.encode() not in response.body


def test_each_viewer_has_its_own_token(start_viewer, library, viewer_url):
    assert urlsplit(start_viewer(library / "parts.db")).path != urlsplit(viewer_url).path


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(viewer_url, headers, expected_status):
    assert send_request(f"{viewer_url}api/status", b"{}", headers).status == expected_status


def test_viewer_listens_on_one_loopback_address(viewer_url):
    # Linux lists a listening socket as its address in hexadecimal, then a null peer.
    port = urlsplit(viewer_url).port
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    addresses = [row[1] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"]
    assert addresses == [f"0100007F:{port:04X}"]


def test_busy_port_is_reported(library):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        command = ["shapedb", "serve", library / "parts.db", "--port", str(port)]
        result = subprocess.run(command, check=False, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert f"cannot listen on port {port}" in result.stderr


def test_files_outside_the_database_are_not_served(viewer_url, library, tmp_path):
    trimesh.creation.box().export(tmp_path / "private.stl")
    for path in ["attributes.csv", "..%2Fattributes.csv", "../attributes.csv"]:
        assert send_request(viewer_url + path).status == 404
    assert call_endpoint(viewer_url, "model-drawing", key=str(library / "rack.stl")).status == 200
    response = call_endpoint(viewer_url, "model-drawing", key=str(tmp_path / "private.stl"))
    assert response.status == 404


def test_upload_cannot_refer_to_files_on_the_server(start_viewer, library, tmp_path, run_command):
    for name, contents in trimesh.exchange.gltf.export_gltf(trimesh.creation.box().scene()).items():
        (tmp_path / name).write_bytes(contents)
    model = tmp_path / "model.gltf"
    assert run_command(f"shapedb inspect {model}")[0]["triangles"] == 12
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    viewer_url = start_viewer(library / "parts.db", cwd=tmp_path, env=environment)
    files_before = read_files(tmp_path)
    for name in [model.name, str(model), f"../{model.name}"]:
        response = upload_file(viewer_url, name, model.read_bytes())
        assert response.status == 400
        assert b"gltf_buffer" in response.body
    assert read_files(tmp_path) == files_before


def test_oversized_upload_is_refused_before_it_is_sent(viewer_url):
    response = upload_file(viewer_url, "scan.ply", b"", {"Content-Length": str(1 << 40)})
    assert response == (413, b"scan.ply: the upload limit is 256 MiB")


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"k": 10**6}, b"the maximum is 1000"),
        ({"mode": "other"}, b"unknown variant"),
        ({"filter": "colour = red"}, b'no model has "colour"'),
        ({"selection": {"ball": [0, 0, 0, -1]}}, b"radius -1"),
        ({"selection": {"patches": []}}, b"no point is given"),
        ({"selection": {"patches": [[1e300, 0, 0]]}}, b"not on the model's surface"),
        ({"source": {}}, b"exactly one of"),
    ],
)
def test_invalid_search_names_its_cause(viewer_url, models, parameters, expected_message):
    request = {"source": {"key": str(models / "mug-1.ply")}, "mode": "part", "k": 3} | parameters
    response = call_endpoint(viewer_url, "search", **request)
    assert response.status == 400
    assert expected_message in response.body


def test_patches_end_at_sharp_edges(viewer_url):
    ring = trimesh.creation.annulus(2.0, 4.0, 10.0, sections=256)
    source = json.loads(upload_file(viewer_url, "ring.stl", ring.export(file_type="stl")).body)
    bore_area = 2 * np.pi * 2.0 * 10.0
    end_area = np.pi * (4.0**2 - 2.0**2)
    for points, area in [([[2, 0, 1]], bore_area), ([[2, 0, 1], [0, 3, 5]], bore_area + end_area)]:
        drawing = call_endpoint(viewer_url, "patch-drawing", source=source, patches=points).body
        assert decode_layers(drawing)["selected"].area == pytest.approx(area, rel=1e-3)


def test_highlight_is_the_surface_of_the_query(viewer_url, models, library):
    files_before = read_files(library / "parts.db")
    crank = trimesh.load(models / "crank-2.ply")
    piece = crank.submesh([crank.triangles_center[:, 0] > 30], append=True)
    moved = piece.copy().apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    source = json.loads(upload_file(viewer_url, "piece.stl", moved.export(file_type="stl")).body)
    result = json.loads(call_endpoint(viewer_url, "search", source=source, mode="part", k=1).body)
    assert result["hits"][0]["key"] == str(models / "crank-2.ply")
    drawing = call_endpoint(viewer_url, "hit-drawing", search=result["search"], index=0).body
    layers = decode_layers(drawing)
    assert layers["surface"].area == pytest.approx(crank.area, rel=1e-3)
    assert layers["placed"].area == pytest.approx(piece.area, rel=0.05)
    np.testing.assert_allclose(layers["placed"].bounds, piece.bounds, atol=1.0)
    assert read_files(library / "parts.db") == files_before


def test_demo_ends_with_the_command_that_opens_its_archive(start_viewer, models, tmp_path):
    directory = tmp_path / "models"
    directory.mkdir()
    for name in ["bolt-1.ply", "crank-1.ply"]:
        (directory / name).write_bytes((models / name).read_bytes())
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    output = subprocess.check_output(["shapedb", "demo", directory], env=environment, text=True)
    *_, program, subcommand, database = shlex.split(output.splitlines()[-1])
    assert (program, subcommand) == ("shapedb", "serve")
    assert Path(database).stat().st_mode & 0o077 == 0
    assert json.loads(call_endpoint(start_viewer(database), "status").body)["model_count"] == 2
