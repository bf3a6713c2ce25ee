import java.util.ArrayList;
import java.util.List;

/** Faults NAME: has that fault until it is killed. */
public class Faults {
    static final List<Object> kept = new ArrayList<>();
    static volatile Object sink;
    static final long ODD = 6364136223846793005L;
    static long sum;

    static void plain() {
        long number = sum;
        for (int i = 0; i < 1000000; i++)
            number = (number ^ i) * ODD + (number >>> 29) * (number >>> 7) + (number >>> 13) * i; // hot
        sum = number;
    }

    static void parse(int depth) {
        if (depth == 0)
            throw new IllegalArgumentException();
        parse(depth - 1);
    }

    static void exceptions() {
        try {
            parse(20);
        } catch (IllegalArgumentException expected) {
            sink = expected;
        }
    }

    static void keep(int count) {
        for (int i = 0; i < count; i++)
            kept.add(new Object[] {new int[1], kept});
    }

    public static void main(String[] arguments) throws Exception {
        String name = arguments[0];
        if (name.equals("collector"))
            keep(6000000);
        System.out.println("ready");
        for (;;) {
            if (name.equals("plain")) {
                plain();
            } else if (name.equals("exceptions")) {
                exceptions();
            } else if (name.equals("collector")) {
                System.gc();
            } else if (name.equals("growth")) {
                keep(4000);
                sink = new byte[1 << 19];
                Thread.sleep(20);
            }
        }
    }
}
