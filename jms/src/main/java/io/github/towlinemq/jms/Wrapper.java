package io.github.towlinemq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.Set;

/**
 * Stands in front of one Qpid JMS object. It is a dynamic proxy because only a few of several hundred JMS methods
 * change, and the rest must keep Qpid JMS's behaviour exactly.
 *
 * @param <T> the kind of object that is wrapped
 */
abstract class Wrapper<T> implements InvocationHandler {
    private final T target;

    Wrapper(T target) {
        this.target = target;
    }

    /** Handles a call, mostly by passing it to {@link #forward}. */
    abstract Object handle(Method method, Object[] arguments) throws Throwable;

    final T target() {
        return target;
    }

    /** Returns an object with all of the target's JMS interfaces, and with {@link OrderingProducer} if this has it. */
    final Object proxy() {
        Set<Class<?>> interfaces = new LinkedHashSet<>();
        for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
            for (Class<?> implemented : type.getInterfaces()) {
                if (implemented.getPackageName().equals(Message.class.getPackageName())) {
                    interfaces.add(implemented);
                }
            }
        }
        if (this instanceof OrderingProducer) {
            interfaces.add(OrderingProducer.class);
        }
        return Proxy.newProxyInstance(Wrapper.class.getClassLoader(), interfaces.toArray(Class<?>[]::new), this);
    }

    @Override
    public final Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (method.getDeclaringClass() == OrderingProducer.class) {
            return call(this, method, arguments);
        }
        if (method.getDeclaringClass() == Object.class && method.getName().equals("equals")) {
            return proxy == arguments[0];
        }
        try {
            Object result = handle(method, arguments);
            // A chain of JMSProducer calls must stay on the proxy.
            return result == target ? proxy : result;
        } catch (JMSException | JMSRuntimeException failure) {
            throw Selectors.translate(failure);
        }
    }

    final Object forward(Method method, Object[] arguments) throws Throwable {
        return call(target, method, arguments);
    }

    /** Returns the position of a method's parameter of the given type, or -1. */
    static int indexOf(Class<?> type, Method method) {
        return Arrays.asList(method.getParameterTypes()).indexOf(type);
    }

    private static Object call(Object receiver, Method method, Object[] arguments) throws Throwable {
        try {
            return method.invoke(receiver, arguments);
        } catch (InvocationTargetException thrown) {
            throw thrown.getCause();
        }
    }
}
