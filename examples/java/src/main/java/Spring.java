// Prints a listener's next tracks. Arguments: BROKER PREFIX USER.
// Create the topic PREFIX + "recommendations.spring" first.
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.requestreply.ReplyingKafkaTemplate;
import org.springframework.kafka.support.serializer.JacksonJsonDeserializer;
import org.springframework.kafka.support.serializer.JacksonJsonSerializer;
import tools.jackson.databind.JsonNode;

record Request(String user, int count) {} // Spring's correlation id stands in for "id"

void main(String[] args) throws Exception {
  String broker = args[0], prefix = args[1], user = args[2];
  Map<String, Object> config = Map.of("bootstrap.servers", broker, "linger.ms", 0);
  var producers = new DefaultKafkaProducerFactory<>(config, new StringSerializer(), new JacksonJsonSerializer<Request>());
  var consumers = new DefaultKafkaConsumerFactory<>(config, new StringDeserializer(), new JacksonJsonDeserializer<>(JsonNode.class));

  // Each instance has a group of its own, so it sees every reply and keeps its own.
  var replies = new ContainerProperties(prefix + "recommendations.spring");
  replies.setGroupId(prefix + "spring-" + UUID.randomUUID());
  var template = new ReplyingKafkaTemplate<>(producers, new KafkaMessageListenerContainer<>(consumers, replies));
  template.setSharedReplyTopic(true);
  template.start();
  try {
    template.waitForAssignment(Duration.ofSeconds(30)); // or the first reply could be missed
    var request = new ProducerRecord<>(prefix + "requests", user, new Request(user, 10));
    IO.println(template.sendAndReceive(request, Duration.ofSeconds(30)).get().value());
  } finally {
    template.stop();
    template.destroy();
    producers.destroy();
  }
}
