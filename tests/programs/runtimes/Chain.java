/** main calls a, which calls b, which calls c, where the time goes. Run it with -XX:-Inline. */
public class Chain {
    static long sum;

    static void c() {
        for (int i = 0; i < 2000; i++)
            sum += sum * 31 + i;
    }

    static void b() {
        c();
        sum++;
    }

    static void a() {
        b();
        sum++;
    }

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        for (int i = 0; i < 200000; i++)
            a();
    }
}
