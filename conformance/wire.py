"""Turns the plain data of a case into protocol messages, and back."""

import json
from typing import Any

from conformance.cases import DAG_ID, Mismatch, RawJson, Spec, brief
from handler_sdk._protocol import host_pb2 as pb


def encode(value: Any) -> bytes:
    return (value if isinstance(value, RawJson) else json.dumps(value, ensure_ascii=False)).encode()


def decode(text: bytes) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        return json.loads(text.decode(), parse_constant=refuse)
    except ValueError:
        raise Mismatch(f"{brief(text)} is not JSON in UTF-8") from None


def start(spec: Spec) -> pb.ExecuteRequest:
    context = {
        "dag_id": DAG_ID,
        "task_id": spec["execute"],
        "run_id": "run",
        "map_index": -1,
        "try_number": 1,
    }
    context |= {"params": {}, "conf": {}} | spec.get("context", {})
    return pb.ExecuteRequest(
        start=pb.Start(
            context=pb.Context(**_with_json(context, "params", "conf")),
            arguments={name: encode(value) for name, value in spec.get("arguments", {}).items()},
            max_value_bytes=spec.get("max_value_bytes", 0),
            handler_name=spec.get("handler_name", ""),
            file_folder=spec.get("file_folder", ""),
        )
    )


def reply(request: pb.Request, spec: Spec) -> pb.ExecuteRequest:
    fields = _with_json(spec, "value")
    if "connection" in fields:
        fields["connection"] = _with_json(fields["connection"], "extra")
    return pb.ExecuteRequest(reply=pb.Reply(id=request.id, **fields))


def cancel() -> pb.ExecuteRequest:
    return pb.ExecuteRequest(cancel=pb.Cancel(reason="the case cancels this try"))


def plain(request: pb.Request) -> tuple[str, Any]:
    """A request's kind and content, as a case writes them."""
    kind = request.WhichOneof("kind") or "nothing"
    content = getattr(request, kind, None)
    if isinstance(content, pb.SetXCom):
        return kind, {"key": content.key, "value": decode(content.value)}
    if isinstance(content, pb.GetXCom):
        return kind, {field.name: value for field, value in content.ListFields()}
    return kind, content


def _with_json(fields: Spec, *names: str) -> Spec:
    return {name: encode(value) if name in names else value for name, value in fields.items()}
