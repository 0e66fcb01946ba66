/** Spends its time on passing an exception from one compiled method to the next. */
public class Throws {
    static final RuntimeException FAILURE = new RuntimeException();
    static long sum;

    static void fails() {
        throw FAILURE;
    }

    static void passes() {
        try {
            fails();
        } finally {
            sum++;
        }
    }

    static void catches() {
        try {
            passes();
        } catch (RuntimeException e) {
            sum++;
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 500000; i++)
            catches();
    }
}
