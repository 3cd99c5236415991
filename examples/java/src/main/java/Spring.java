import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.requestreply.ReplyingKafkaTemplate;
import org.springframework.kafka.support.serializer.JsonDeserializer;
import org.springframework.kafka.support.serializer.JsonSerializer;

/**
 * Prints a listener's next tracks. Arguments: BROKER PREFIX USER.
 * Create the topic PREFIX + "recommendations.spring" first.
 */
public class Spring {
  record Request(String user, int count) {} // Spring's correlation id stands in for "id"

  public static void main(String[] args) throws Exception {
    String broker = args[0], prefix = args[1], user = args[2];
    Map<String, Object> config = Map.of("bootstrap.servers", broker, "linger.ms", 0);
    var producers = new DefaultKafkaProducerFactory<>(config, new StringSerializer(), new JsonSerializer<Request>());
    var consumers = new DefaultKafkaConsumerFactory<>(config, new StringDeserializer(), new JsonDeserializer<>(JsonNode.class));

    // Each instance has a group of its own, so it sees every reply and keeps its own.
    var replies = new ContainerProperties(prefix + "recommendations.spring");
    replies.setGroupId(prefix + "spring-" + UUID.randomUUID());
    var template = new ReplyingKafkaTemplate<>(producers, new KafkaMessageListenerContainer<>(consumers, replies));
    template.setSharedReplyTopic(true);
    template.start();
    try {
      template.waitForAssignment(Duration.ofSeconds(30)); // or the first reply could be missed
      var request = new ProducerRecord<>(prefix + "requests", user, new Request(user, 10));
      System.out.println(template.sendAndReceive(request, Duration.ofSeconds(30)).get().value());
    } finally {
      template.stop();
      template.destroy();
      producers.destroy();
    }
  }
}
