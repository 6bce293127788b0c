"""Delegates the task or goal in a JSON or YAML file, and prints the mission's record at its end.

    pip install 'paho-mqtt>=2'
    python3 delegate.py inspect.yaml

It exits with 0 if the mission succeeded. AGENT_TK_BROKER names another broker than the local one.
For a secured broker, add calls to the client's `username_pw_set` and `tls_set`.
"""

import json
import os
import queue
import sys
import time
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

Json = dict[str, Any]


def call(client: Client, service: str, request: Json) -> Json:
    """Asks one of the server's services. The request must be safe to repeat, as one with an id is."""
    replies: queue.Queue[bytes | bytearray] = queue.Queue()
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    properties.ResponseTopic = topic = f"delegation_server/{service}/response/{uuid.uuid4()}"
    client.message_callback_add(topic, lambda _client, _data, message: replies.put(message.payload))
    try:
        for _attempt in range(3):
            client.subscribe(topic, qos=1)
            client.publish(f"delegation_server/{service}", json.dumps(request), qos=1, properties=properties)
            try:
                return dict(json.loads(replies.get(timeout=10)))
            except queue.Empty:
                continue
        sys.exit(f"no delegation server answers about mission {request['id']}")
    finally:
        client.unsubscribe(topic)
        client.message_callback_remove(topic)


def main(file: str) -> int:
    task = Path(file).read_text(encoding="utf-8-sig")
    broker = urlsplit(os.environ.get("AGENT_TK_BROKER", "mqtt://127.0.0.1:1883"))
    if broker.scheme != "mqtt" or not broker.hostname:
        sys.exit("AGENT_TK_BROKER must be mqtt://HOST:PORT")
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    try:
        client.connect(broker.hostname, broker.port or 1883)
    except OSError as error:
        sys.exit(f"cannot reach {broker.geturl()}: {error}")
    client.loop_start()

    record = call(client, "delegate", {"id": str(uuid.uuid4()), "task_description": task})
    while record["success"] and not record["ended"] and record["state"] != "in_doubt":
        time.sleep(0.2)
        record = call(client, "status", {"id": record["id"]})
    client.disconnect()
    print(json.dumps(record, indent=2))
    return 0 if record.get("state") == "succeeded" else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
