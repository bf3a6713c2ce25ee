/**
 * Split SECONDS: divides its time between four kinds of code. It prints a line once it is warm, and the times at the
 * end.
 */
public class Split {
    static final int[] numbers = new int[4096];
    static final byte[] from = new byte[1 << 18], to = new byte[1 << 18];
    static final long[] spent = new long[4];
    static long sink;

    static int mix(int sum, int number) {
        return (sum ^ number) * 31 + (sum >>> 7);
    }

    static void counted() {
        int sum = 0;
        for (int pass = 0; pass < 4; pass++)
            for (int i = 0; i < numbers.length; i++)
                sum = mix(sum, numbers[i]);
        sink += sum;
    }

    static void copying() {
        System.arraycopy(from, 0, to, 0, from.length);
        System.arraycopy(to, 0, from, 0, from.length);
    }

    static int recursion(int n) {
        return n < 2 ? n : recursion(n - 1) + recursion(n - 2);
    }

    static void longLoop() {
        long sum = sink;
        for (long i = 0; i < 8000; i++)
            sum = sum * 6364136223846793005L + i;
        sink = sum;
    }

    static void round() {
        long start = System.nanoTime();
        counted();
        long first = System.nanoTime();
        copying();
        long second = System.nanoTime();
        sink += recursion(18);
        long third = System.nanoTime();
        longLoop();
        spent[3] += System.nanoTime() - third;
        spent[2] += third - second;
        spent[1] += second - first;
        spent[0] += first - start;
    }

    static void runFor(double seconds) {
        for (long end = System.nanoTime() + (long)(seconds * 1e9); System.nanoTime() < end;)
            round();
    }

    public static void main(String[] arguments) {
        runFor(2);
        java.util.Arrays.fill(spent, 0);
        System.out.println("warm");
        runFor(Double.parseDouble(arguments[0]));
        System.out.printf("{\"counted\": %d, \"copying\": %d, \"recursion\": %d, \"longLoop\": %d}%n", spent[0],
                          spent[1], spent[2], spent[3]);
    }
}
