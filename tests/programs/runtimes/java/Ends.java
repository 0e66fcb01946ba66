import java.io.FileOutputStream;

/** Short lives, waits and writes, as the first argument says. */
public class Ends {
    static long sum;

    static void last() {
        for (long i = 0; i < 6000000; i++)
            sum += sum * 31 + i;
    }

    static void nap() throws InterruptedException {
        Thread.sleep(1000000); // naps
    }

    static void write(FileOutputStream out, int size) throws Exception {
        for (int i = 0; i < 20; i++)
            out.write(new byte[size]);
    }

    static void small(FileOutputStream out) throws Exception { write(out, 100000); }
    static void large(FileOutputStream out) throws Exception { write(out, 3000000); }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("naps")) {
            new FileOutputStream("ready").close();
            nap();
        } else if (arguments[0].equals("writes")) {
            FileOutputStream out = new FileOutputStream("/dev/null");
            small(out);
            large(out);
        } else {
            last();
            if (arguments[0].equals("halts"))
                Runtime.getRuntime().halt(7);
        }
    }
}
