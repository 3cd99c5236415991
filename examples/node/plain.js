// Publishes a play, and prints the listener's next tracks.
// node plain.js BROKER PREFIX USER TRACK
import { randomUUID } from "node:crypto";
import { on } from "node:events";
import { Consumer, Producer, stringDeserializers, stringSerializers } from "@platformatic/kafka";

const [broker, prefix, user, track] = process.argv.slice(2);
const options = { clientId: "example", bootstrapBrokers: [broker] };
const producer = new Producer({ ...options, serializers: stringSerializers });
// Each instance has a group of its own, so it sees every reply and keeps its own.
const groupId = `${prefix}node-${randomUUID()}`;
const consumer = new Consumer({ ...options, groupId, deserializers: stringDeserializers });

// Fix the position before sending, or the first reply could be missed.
const topic = `${prefix}recommendations`;
const ends = (await consumer.listOffsets({ topics: [topic] })).get(topic);
const offsets = ends.map((offset, partition) => ({ topic, partition, offset }));
const replies = await consumer.consume({ topics: [topic], mode: "manual", offsets, autocommit: false, maxWaitTime: 100 });

const send = (name, message) =>
  producer.send({ messages: [{ topic: prefix + name, key: user, value: JSON.stringify(message) }] });
const [playId, requestId] = [randomUUID(), randomUUID()];
await send("plays", { id: playId, user, track });
await send("requests", { id: requestId, user, after: [playId], profile: true });

for await (const [{ key, value }] of on(replies, "data", { signal: AbortSignal.timeout(30_000) })) {
  if (key === user && JSON.parse(value).id === requestId) {
    console.log(value);
    break;
  }
}
await replies.close();
await Promise.all([consumer.close(), producer.close()]);
