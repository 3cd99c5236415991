// Publishes a play, and prints the listener's next tracks. Arguments: BROKER PREFIX USER TRACK.
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import tools.jackson.databind.json.JsonMapper;

void main(String[] args) throws Exception {
  String broker = args[0], prefix = args[1], user = args[2], track = args[3];
  Map<String, Object> config = Map.of("bootstrap.servers", broker, "linger.ms", 0);
  var json = new JsonMapper();

  try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
      var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
    // Fix the position before sending. With subscribe(), the first reply would be missed.
    var partitions = consumer.partitionsFor(prefix + "recommendations").stream()
        .map(info -> new TopicPartition(info.topic(), info.partition()))
        .toList();
    consumer.assign(partitions);
    consumer.endOffsets(partitions).forEach(consumer::seek);

    String playId = UUID.randomUUID().toString(), requestId = UUID.randomUUID().toString();
    var play = Map.of("id", playId, "user", user, "track", track);
    var request = Map.of("id", requestId, "user", user, "after", List.of(playId), "profile", true);
    producer.send(new ProducerRecord<>(prefix + "plays", user, json.writeValueAsString(play))).get();
    producer.send(new ProducerRecord<>(prefix + "requests", user, json.writeValueAsString(request))).get();

    for (var deadline = Instant.now().plusSeconds(30); Instant.now().isBefore(deadline); ) {
      for (var reply : consumer.poll(Duration.ofSeconds(1))) {
        if (user.equals(reply.key()) && requestId.equals(json.readTree(reply.value()).path("id").asString())) {
          IO.println(reply.value());
          return;
        }
      }
    }
    throw new TimeoutException("no reply came; is a worker running?");
  }
}
