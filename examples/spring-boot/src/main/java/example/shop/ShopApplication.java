package example.shop;

import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.jms.connection.CachingConnectionFactory;

/** Places an order for each item on the command line, and keeps serving the orders queue. */
@SpringBootApplication
public class ShopApplication {
    public static void main(String[] arguments) {
        SpringApplication.run(ShopApplication.class, arguments);
    }

    /** The only code that knows which broker this is. The cache saves JmsTemplate a connection for each send. */
    @Bean
    CachingConnectionFactory connectionFactory(@Value("${towline.url}") String url) {
        CachingConnectionFactory factory = new CachingConnectionFactory(new JmsConnectionFactory(url));
        // A cached consumer that nobody reads would keep its prefetched messages.
        factory.setCacheConsumers(false);
        return factory;
    }

    @Bean
    ApplicationRunner placeOrders(Checkout checkout) {
        return arguments -> arguments.getNonOptionArgs().forEach(item -> checkout.order("console", item));
    }
}
