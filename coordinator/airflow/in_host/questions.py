"""Puts a question to the coordinator."""

from typing import Any

import msgspec

from coordinator.hosts import airflow_messages
from handler_sdk._extension import Channel


def ask(channel: Channel, question: airflow_messages.Question, answer_type: Any = Any) -> Any:
    """Raises RuntimeError if the coordinator refuses."""
    reply = channel.ask(extension=airflow_messages.encode(question))
    return msgspec.json.decode(reply.get("value") or b"null", type=answer_type)
