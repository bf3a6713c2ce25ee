import java.util.HashMap;
import java.util.Map;

/** Steady MEGABYTES: keeps one thread busy with a small cache, and allocates so much a second meanwhile. */
public class Steady {
    static final Map<Integer, byte[]> cache = new HashMap<>();

    public static void main(String[] arguments) {
        double bytesANanosecond = Double.parseDouble(arguments[0]) / 1000;
        long start = System.nanoTime(), bytes = 0;
        for (int round = 0;; round++) {
            for (int i = 0; i < 100; i++) {
                int size = 16 + 8 * ((round + i) % 32);
                cache.put(i, new byte[size]);
                bytes += 16 + size;
            }
            while (bytes > (System.nanoTime() - start) * bytesANanosecond)
                continue;
        }
    }
}
