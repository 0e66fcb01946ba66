public class Spin {
    static long churn(long seed) {
        for (int i = 0; i < 20000; i++) {
            seed = seed * 31 + (seed >>> 7);
        }
        return seed;
    }

    public static void main(String[] arguments) {
        long seed = 1;
        for (int round = 0; round < 20000; round++) {
            seed = churn(seed);
        }
        System.out.println(seed);
    }
}
