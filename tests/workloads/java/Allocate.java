import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Allocate SECONDS: for each line of input, allocates in eight threads and prints the bytes of each class. Each line
 * also leaves a thousand more objects alive.
 */
public class Allocate {
    /** 32 bytes, with compressed class pointers. */
    static class Small {
        long a, b;
        int c;
    }

    static class Kept {}

    static final List<Kept> kept = new ArrayList<>();
    static final AtomicLongArray totals = new AtomicLongArray(4);
    static final Object[] sinks = new Object[8 * 32];

    /** Each class gets about a quarter of the bytes, in a random order. */
    static void allocate(int slot, long end) {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        long[] counts = new long[4];
        while (System.nanoTime() < end) {
            for (int i = 0; i < 10000; i++) {
                int draw = random.nextInt(65536);
                int which = draw < 1 ? 3 : draw < 21 ? 2 : draw < 221 ? 1 : 0;
                sinks[slot] = which == 0   ? new Small()
                              : which == 1 ? new byte[10000]
                              : which == 2 ? new int[25000]
                                           : new long[250000];
                counts[which]++;
            }
        }
        long[] sizes = {32, 10016, 100016, 2000016};
        for (int i = 0; i < 4; i++)
            totals.addAndGet(i, counts[i] * sizes[i]);
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            long end = System.nanoTime() + (long)(Double.parseDouble(arguments[0]) * 1e9);
            Thread[] threads = new Thread[8];
            for (int i = 0; i < threads.length; i++) {
                int slot = 32 * i;
                threads[i] = new Thread(() -> allocate(slot, end));
                threads[i].start();
            }
            for (Thread thread : threads)
                thread.join();
            for (int i = 0; i < 1000; i++)
                kept.add(new Kept());
            System.out.printf("{\"Allocate$Small\": %d, \"byte[]\": %d, \"int[]\": %d, \"long[]\": %d}%n",
                              totals.get(0), totals.get(1), totals.get(2), totals.get(3));
        }
    }
}
