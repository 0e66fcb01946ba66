import java.util.HashMap;
import java.util.zip.CRC32;

/** Runs interpreted, compiled and native code, and makes garbage. */
public class Mixed {
    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static long work(int round) {
        HashMap<String, Integer> counts = new HashMap<>();
        CRC32 checksum = new CRC32();
        for (int i = 0; i < 5000; i++) {
            String key = Integer.toString(i * round % 1009);
            counts.merge(key, 1, Integer::sum);
            checksum.update(key.getBytes());
        }
        return fibonacci(25) + counts.size() + checksum.getValue();
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (int round = 0; round < 500; round++) {
            sum += work(round);
        }
        System.out.println(sum);
    }
}
