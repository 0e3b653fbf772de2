"""PORT COUNT: parse that many JSON messages of a kept session, printing a line at the first and at the last."""

import json
import sys

from paho.mqtt.client import CallbackAPIVersion, Client

port, wanted = map(int, sys.argv[1:])
count = 0


def on_message(client, _, message):
    global count
    json.loads(message.payload)
    count += 1
    if count in (1, wanted):
        print(count, flush=True)
    if count == wanted:
        client.disconnect()


client = Client(CallbackAPIVersion.VERSION2, "peer", clean_session=False)
client.on_connect = lambda *_: client.subscribe("plant/#", 1)
client.on_subscribe = lambda *_: wanted or client.disconnect()
client.on_message = on_message
client.connect("127.0.0.1", port)
client.loop_forever()
