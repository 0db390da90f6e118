package example.shop;

import jakarta.jms.ConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Places an order for each item on the command line, and keeps serving the orders queue. */
@SpringBootApplication
public class ShopApplication {
    public static void main(String[] arguments) {
        SpringApplication.run(ShopApplication.class, arguments);
    }

    /**
     * The only code that knows which broker this is. A CachingConnectionFactory here would take the template out of the
     * listener's transaction: Spring Boot unwraps it for listeners, and the two share a session only on one factory.
     */
    @Bean
    ConnectionFactory connectionFactory(@Value("${towline.url}") String url) {
        return new JmsConnectionFactory(url);
    }

    @Bean
    ApplicationRunner placeOrders(Checkout checkout) {
        return arguments -> arguments.getNonOptionArgs().forEach(item -> checkout.order("console", item));
    }
}
