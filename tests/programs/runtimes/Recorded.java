package com.example;

import java.util.concurrent.locks.ReentrantLock;

/** Computes, allocates and waits for locks, in two threads, for the given milliseconds. */
public class Recorded {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock(true);
    static volatile Object kept;
    static volatile long sum;

    static void compute(int depth) {
        if (depth > 0) {
            compute(depth - 1);
            return;
        }
        long until = System.currentTimeMillis() + 25;
        while (System.currentTimeMillis() < until)
            for (int i = 0; i < 200_000; i++)
                sum += i % 7;
    }

    static void allocate() {
        for (int i = 0; i < 200; i++)
            kept = new byte[20_000];
    }

    static void work(long until) {
        while (System.currentTimeMillis() < until) {
            synchronized (MONITOR) {
                compute(2);
                compute(100);
            }
            allocate();
            LOCK.lock();
            for (int i = 0; i < 3; i++)
                compute(0);
            LOCK.unlock();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        long until = System.currentTimeMillis() + Long.parseLong(arguments[0]);
        Thread other = new Thread(() -> work(until), "w\u00f6rker");
        other.start();
        work(until);
        other.join();
    }
}
