package io.github.towlinemq.suite;

import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.platform.commons.support.AnnotationSupport;

/** Keeps a test to one client, since the other cannot express what it tests. */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@Inherited
@ExtendWith(Only.Condition.class)
@interface Only {
    /** The client that runs it. */
    Client with();

    /** What it needs, and the other client lacks. */
    String needs();

    /** Tells JUnit. */
    final class Condition implements ExecutionCondition {
        @Override
        public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
            return AnnotationSupport.findAnnotation(context.getElement(), Only.class)
                    .filter(only -> only.with() != Client.current())
                    .map(only -> ConditionEvaluationResult.disabled("it needs " + only.needs()))
                    .orElse(ConditionEvaluationResult.enabled("this client can run it"));
        }
    }
}
