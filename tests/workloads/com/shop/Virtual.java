package com.shop;

import java.io.RandomAccessFile;

/** Marks on a virtual thread, as Orders does, and likewise waits after a first mark. Needs Java 21. */
public class Virtual {
    /** After a yield, the JVM brings back only the innermost frames, and others as those return. */
    static long descend(int depth, boolean yields, boolean marks) {
        if (depth > 0) {
            return descend(depth - 1, yields, marks) + 1;
        }
        if (yields) {
            Thread.yield();
        }
        return marks ? Orders.mark() : 0;
    }

    static void serve() {
        for (int turn = 0; turn < 2000; turn++) {
            boolean marks = turn % 500 == 0;
            descend(200, false, marks);
            descend(200, true, marks);
            descend(0, false, marks);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Orders.file = new RandomAccessFile("/dev/zero", "r");
        System.out.println("ready");
        System.in.read();
        Orders.mark();
        System.in.read();
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
            .invoke(null, (Runnable) Virtual::serve)).join();
    }
}
