import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/**
 * Loads, runs and unloads one class after another. They are all alike, so each takes the place of an
 * earlier one's methods and code. The class Reuse$T123 runs only in the thread T123.
 */
public class Reuse {
    public static class T000 implements Runnable {
        static long sum;

        static void spin() {
            for (long i = 0; i < 300; i++)
                sum += sum * 31 + i;
        }

        public void run() {
            for (int i = 0; i < 6000; i++)
                spin();
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(String text) {
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void loadAndRun(String template, String name, int times) throws Exception {
        Object made = new Loader().define(template.replace("T000", name)).getConstructor()
                .newInstance();
        for (int i = 0; i < times; i++) {
            Thread thread = new Thread((Runnable) made, name);
            thread.start();
            thread.join();
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template;
        try (InputStream file = Reuse.class.getResourceAsStream("Reuse$T000.class")) {
            template = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int i = 100; i < 100 + Integer.parseInt(arguments[0]); i++) {
            // A few last long enough to be read, whatever the load.
            loadAndRun(template, "T".concat(Integer.toString(i)), i % 15 == 7 ? 60 : 1);
            System.gc();
        }
    }
}
