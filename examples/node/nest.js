// Prints a listener's next tracks, with the client that NestJS injects.
// node nest.js BROKER PREFIX USER
// Create the topic PREFIX + "requests.reply" first.
import "reflect-metadata";
import { randomUUID } from "node:crypto";
import { ClientKafka } from "@nestjs/microservices";
import { logLevel } from "kafkajs";
import { firstValueFrom, timeout } from "rxjs";

const [broker, prefix, user] = process.argv.slice(2);
const client = new ClientKafka({
  client: { brokers: [broker], logLevel: logLevel.NOTHING },
  // In a shared group, a reply is lost if its partition moves as another instance starts.
  consumer: { groupId: `${prefix}nest-${randomUUID()}`, maxWaitTimeInMs: 100 },
  // kafkajs fixes its position only after connect() returns, and could miss the first reply.
  subscribe: { fromBeginning: true },
});
client.subscribeToResponseOf(`${prefix}requests`);
await client.connect();

// Nest's correlation id stands in for "id".
const replies = client.send(`${prefix}requests`, { key: user, value: { user, count: 10 } });
console.log(JSON.stringify(await firstValueFrom(replies.pipe(timeout(30_000)))));
await client.close();
