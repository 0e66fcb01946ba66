import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.StringJoiner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.zip.Deflater;

/**
 * Spends about the given milliseconds on each of some known paths, and prints the CPU time that
 * each took. Methods named interpreted* are to be left uncompiled, and those named own* not inlined.
 */
public class Known {
    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final StringJoiner report = new StringJoiner(", ", "{", "}");
    static final byte[] noise = new byte[1 << 16], room = new byte[1 << 17];
    static final Deflater deflater = new Deflater();
    static long sum, span, longerLine, shorterLine;

    static long now() {
        return threads.getCurrentThreadCpuTime();
    }

    static void ownSpin() {
        for (long i = 0; i < 100000; i++)
            sum += sum * 31 + i;
    }

    static void interpreted() {
        long start = now();
        for (int i = 0; i < 30000; i++) sum += i; // longer
        long middle = now();
        for (int i = 0; i < 10000; i++) sum += i; // shorter
        longerLine += middle - start;
        shorterLine += now() - middle;
    }

    // These are so short that many samples meet a frame as it is made or taken down.
    interface Shape { void ownArea(); }
    static class Square implements Shape { public void ownArea() { ownB(); sum++; } }
    static class Circle implements Shape { public void ownArea() { ownB(); sum += 2; } }
    static class Star implements Shape { public void ownArea() { ownB(); sum += 3; } }
    static final Shape[] shapes = {new Square(), new Circle(), new Star()};
    static void ownE() { sum++; }
    static void interpretedD(int a, int b) { ownE(); }
    static void ownC() { if ((sum & 7) == 0) interpretedD(1, 2); }
    static void ownB() { ownC(); sum++; }

    static void ownCalls() {
        for (int i = 0; i < 9000; i++)
            shapes[i % 3].ownArea();
    }

    static long inner(long value) {
        for (long i = 0; i < value; i++)
            sum += sum * 31 + i;
        return sum;
    }

    static long middle(long value) { return inner(value) + 1; }
    static void ownInlines(long value) { sum += middle(value); }

    static void ownCopies() {
        for (int i = 0; i < 50; i++)
            System.arraycopy(noise, 0, room, i, noise.length);
    }

    static void ownCompresses() {
        deflater.reset();
        deflater.setInput(noise);
        deflater.finish();
        deflater.deflate(room);
    }

    static class Base { int size() { return 1; } }
    static class Late extends Base { int size() { return 2; } }
    static Base base = new Base();

    /** Loading Late makes the compiled code of ownDeoptimized false, while that is on the stack. */
    static void ownLoads(boolean loads) throws Exception {
        if (loads)
            base = (Base) Class.forName("Known$Late").getDeclaredConstructor().newInstance();
        for (long end = loads ? now() + span : 0; loads && now() < end;)
            ownSpin();
    }

    static void assumes(boolean loads) throws Exception { ownLoads(loads); sum += base.size(); }
    static void ownDeoptimized(boolean loads) throws Exception { assumes(loads); }

    /** The JVM's native code calls this. */
    static class Initialized {
        static {
            for (long end = now() + span; now() < end;)
                ownSpin();
        }
    }

    static void ownRecurses(int depth) {
        if (depth == 0)
            ownSpin();
        else
            ownRecurses(depth - 1);
    }

    static void interpretedVirtual(boolean yields) {
        if (yields)
            Thread.yield();
        for (int i = 0; i < 100; i++)
            ownSpin();
    }

    static void interpretedFresh() { interpretedVirtual(false); }
    static void interpretedResumed() { interpretedVirtual(true); }

    interface Work { void run() throws Exception; }

    static void interpretedTimes(String name, Work work) throws Exception {
        long start = now();
        while (now() < start + span)
            work.run();
        report.add("\"" + name + "\": " + (now() - start));
    }

    static void runVirtualThreads() throws Exception {
        ExecutorService executor = (ExecutorService) Executors.class
                .getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        for (int i = 0; i < 5; i++) {
            executor.submit(Known::interpretedFresh).get();
            executor.submit(Known::interpretedResumed).get();
        }
    }

    static void warmUp() throws Exception {
        for (int i = 0; i < 30000; i++) {
            sum += middle(4);
            ownDeoptimized(false);
        }
    }

    public static void main(String[] arguments) throws Exception {
        span = Long.parseLong(arguments[0]) * 1000000;
        new Random(1).nextBytes(noise);
        warmUp();
        span *= 3; // enough samples for each line
        interpretedTimes("Known.interpreted", () -> interpreted());
        span /= 3;
        interpretedTimes("Known.ownCalls", () -> ownCalls());
        interpretedTimes("Known.ownInlines", () -> { for (int i = 0; i < 99; i++) ownInlines(999); });
        interpretedTimes("Known.ownCopies", () -> ownCopies());
        interpretedTimes("Known.ownCompresses", () -> ownCompresses());
        interpretedTimes("Known.ownDeoptimized", () -> ownDeoptimized(true));
        interpretedTimes("Known$Initialized.<clinit>", () -> new Initialized());
        interpretedTimes("Known.ownRecurses", () -> ownRecurses(100));
        if (Runtime.version().feature() >= 21)
            runVirtualThreads();
        report.add("\"longer line\": " + (double) longerLine / (longerLine + shorterLine));
        System.out.println(report);
    }
}
