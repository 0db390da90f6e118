/**
 * Ordering groups and broker-checked selectors for Apache Qpid JMS.
 *
 * <p>Make connections with {@link io.github.towlinemq.jms.TowlineConnectionFactory}, and cast a producer to
 * {@link io.github.towlinemq.jms.OrderingProducer} to give it a group.
 */
package io.github.towlinemq.jms;
