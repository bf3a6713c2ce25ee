/** Loaded under other names, run for a moment, and unloaded. */
public class PassingX implements java.util.function.IntSupplier {
    int sum;

    public int getAsInt() {
        for (int i = 0; i < 1000; i++)
            sum = sum * 31 + i;
        return sum;
    }
}
