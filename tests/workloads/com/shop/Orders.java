package com.shop;

import java.io.FileWriter;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.util.function.LongUnaryOperator;
import java.util.stream.Collectors;

/** Usage: Orders calls|busy. Prints "ready", and starts at a line of input. */
public class Orders {
    static RandomAccessFile file;
    static volatile long sink;
    static long marked;

    /** Shows a number to a tracer as the offset of an lseek, and reports the JVM's own stack. */
    static long mark() {
        String callers = StackWalker.getInstance(StackWalker.Option.SHOW_HIDDEN_FRAMES).walk(frames ->
            frames.skip(1).map(frame -> "\"" + frame.getClassName() + "." + frame.getMethodName() + "\"")
                .collect(Collectors.joining(",")));
        try (FileWriter report = new FileWriter(System.getenv("WORKLOAD_REPORT"), true)) {
            report.write("{\"number\":" + ++marked + ",\"callers\":[" + callers + "]}\n");
            file.seek(1_000_000_000 + marked);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return 0;
    }

    interface Price { long of(long turn); }

    static class Plain implements Price {
        public long of(long turn) { return turn % 4096 == 0 ? mark() : turn; }
    }

    /** Loading this undoes the code that took Plain for the only Price, under its feet. */
    static class Reduced implements Price {
        public long of(long turn) { return turn % 4096 == 0 ? mark() : turn / 2; }
    }

    static Price price = new Plain();

    static long total(long turn) {
        if (turn == 4096 * 40) {
            price = new Reduced();
        }
        return price.of(turn) + 1;
    }

    static long recurse(int depth, long turn) {
        return depth == 0 ? total(turn) : recurse(depth - 1, turn) + 1;
    }

    /** Waits for a second line of input after the first mark. */
    static void calls() throws Exception {
        mark();
        System.in.read();
        LongUnaryOperator order = turn -> recurse(3, turn);
        for (long turn = 0; turn < 4096 * 80; turn++) {
            sink += order.applyAsLong(turn);
        }
        recurse(500, 0);
        Orders.class.getDeclaredMethod("total", long.class).invoke(null, 0L);
        Thread thread = new Thread(() -> total(0));
        thread.start();
        thread.join();
        Runtime.getRuntime().halt(0);
    }

    static long leaf(long count) {
        long sum = 0;
        for (long i = 0; i < count; i++) {
            sum += i * i ^ sum >> 3;
        }
        return sum + new long[(int) count].length;
    }

    static long third() { return leaf(sink % 7 + 20) + 1; }

    static long second() { return third() + sink % 5; }

    static long first() { return second() + sink % 3; }

    static void busy() {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < 900_000_000) {
            for (int i = 0; i < 20000; i++) {
                sink = first() & 0xffff;
            }
        }
        System.gc();
    }

    public static void main(String[] arguments) throws Exception {
        file = new RandomAccessFile("/dev/zero", "r");
        System.out.println("ready");
        System.in.read();
        if (arguments[0].equals("calls")) {
            calls();
        } else {
            busy();
        }
    }
}
