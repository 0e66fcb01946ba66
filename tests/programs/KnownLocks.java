import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** Waits for a monitor and for a ReentrantLock, beside an idle pool, and prints how long. */
public class KnownLocks {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();
    static long waited;

    static Thread keepWaiting(Runnable take) throws InterruptedException {
        Thread waiter = new Thread(() -> {
            long began = System.nanoTime();
            take.run();
            waited = System.nanoTime() - began;
        });
        waiter.start();
        while (waiter.getState() == Thread.State.RUNNABLE)
            Thread.sleep(1);
        Thread.sleep(700);
        return waiter;
    }

    static Thread holdMonitor() throws InterruptedException {
        synchronized (monitor) {
            return keepWaiting(KnownLocks::takeMonitor);
        }
    }

    static void takeMonitor() {
        synchronized (monitor) {
            waited = 0;
        }
    }

    static Thread holdLock() throws InterruptedException {
        lock.lock();
        Thread waiter = keepWaiting(KnownLocks::takeLock);
        lock.unlock();
        return waiter;
    }

    static void takeLock() {
        lock.lock();
        lock.unlock();
    }

    /** So that the lock's methods are compiled, and inlined into their caller. */
    static void warmUp() {
        for (int i = 0; i < 20000; i++)
            takeLock();
    }

    public static void main(String[] arguments) throws Exception {
        Executors.newFixedThreadPool(1).submit(() -> {}).get();
        Thread idler = new Thread(() -> {
            Object never = new Object();
            synchronized (never) {
                try {
                    never.wait();
                } catch (InterruptedException ignored) {
                }
            }
        });
        idler.start();
        holdMonitor().join();
        System.out.println("monitor " + waited);
        holdLock().join();
        long interpreted = waited;
        warmUp();
        holdLock().join();
        System.out.println("lock " + (interpreted + waited));
        System.exit(0);
    }
}
