package io.github.towlinemq.suite;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.TestTemplate;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.Extension;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.TestTemplateInvocationContext;
import org.junit.jupiter.api.extension.TestTemplateInvocationContextProvider;

/** Runs a {@link BrokerTest}'s method once for each size of body, since size must not change behaviour. */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@TestTemplate
@ExtendWith(EverySize.Runs.class)
@interface EverySize {
    /** The sizes. The broker's threshold of 100 KiB counts the headers too, and they take less than 1 KiB. */
    enum Size implements TestTemplateInvocationContext, BeforeEachCallback {
        SMALL(1024), JUST_UNDER_THRESHOLD(99 * 1024), JUST_OVER_THRESHOLD(100 * 1024 + 1), SEVERAL_MIB(3 << 20);

        private final int bytes;

        Size(int bytes) {
            this.bytes = bytes;
        }

        @Override
        public String getDisplayName(int index) {
            return name();
        }

        @Override
        public List<Extension> getAdditionalExtensions() {
            return List.of(this);
        }

        @Override
        public void beforeEach(ExtensionContext context) {
            ((BrokerTest) context.getRequiredTestInstance()).useBodySize(bytes);
        }
    }

    /** Gives JUnit the runs. */
    final class Runs implements TestTemplateInvocationContextProvider {
        @Override
        public boolean supportsTestTemplate(ExtensionContext context) {
            return true;
        }

        @Override
        public Stream<TestTemplateInvocationContext> provideTestTemplateInvocationContexts(ExtensionContext context) {
            return Stream.of(Size.values());
        }
    }
}
