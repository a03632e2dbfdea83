// Threads that wait for ever, each in one of Java's ways and under its name. One set starts at once,
// and a second when a byte comes on standard input. It prints a line after each.
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Waits {
    interface Wait {
        void run() throws Exception;
    }

    static void start(String name, Wait wait) {
        Thread thread = new Thread(() -> {
            try {
                wait.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE)
            Thread.yield();
    }

    static void hold(String age) throws Exception {
        Object monitor = new Object(), mailbox = new Object();
        Lock lock = new ReentrantLock();
        ReadWriteLock read = new ReentrantReadWriteLock(), written = new ReentrantReadWriteLock();
        Thread main = Thread.currentThread();
        Lock[] held = {lock, read.readLock(), written.writeLock()};
        for (Lock each : held)
            each.lock();
        synchronized (monitor) {
            start(age + " monitor", () -> { synchronized (monitor) {} });
            start(age + " lock", lock::lock);
            start(age + " writer", read.writeLock()::lock);
            start(age + " reader", written.readLock()::lock);
            start(age + " queue", new LinkedBlockingQueue<>()::take);
            start(age + " latch", new CountDownLatch(1)::await);
            start(age + " semaphore", new Semaphore(0)::acquire);
            start(age + " wait", () -> { synchronized (mailbox) { mailbox.wait(); } });
            start(age + " sleep", () -> Thread.sleep(1000000));
            start(age + " join", main::join);
            System.out.println(age + " ready");
            System.in.read();
            if (age.equals("old"))
                hold("new");
        }
    }

    /** The main thread has waited many times by now, as it started the JVM. */
    static void waitInMain() throws Exception {
        Thread main = Thread.currentThread();
        var isHeld = new java.util.concurrent.atomic.AtomicBoolean();
        new Thread(() -> {
            synchronized (Waits.class) {
                isHeld.set(true);
                while (main.getState() != Thread.State.BLOCKED) { Thread.yield(); }
                java.util.concurrent.locks.LockSupport.parkNanos(200_000_000);
            }
        }).start();
        while (!isHeld.get()) { Thread.yield(); }
        enter();
    }

    static synchronized void enter() { }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            waitInMain();
        } else {
            hold("old");
        }
    }
}
