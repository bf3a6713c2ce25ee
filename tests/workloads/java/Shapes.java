import java.io.DataInputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.IntSupplier;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Shapes SHAPE SECONDS: calls the method of that name again and again. Each has stacks that are known beforehand. */
public class Shapes {
    static final byte[] bytes = new byte[1 << 16];
    static int sink;

    static int leaf(int turns) {
        int sum = sink;
        for (int i = 0; i < turns; i++)
            sum = sum * 31 + (sum >>> 3) + i; // the hot line
        return sum;
    }

    static int middle(int turns) {
        return leaf(turns) + 1; // the line that calls
    }

    static synchronized int outer(int turns) {
        return middle(turns) + 1;
    }

    static void chain() {
        for (int i = 0; i < 100; i++)
            sink += outer(2000);
    }

    /** Most of its time goes to entering and leaving methods. */
    static void calls() {
        for (int i = 0; i < 10000; i++)
            sink += outer(1);
    }

    static int recurse(int depth) {
        return depth > 1 ? recurse(depth - 1) + 1 : leaf(3000000);
    }

    static void deep() {
        sink += recurse(2000);
    }

    static int work(int turns) {
        return leaf(turns);
    }

    static int work(long turns) {
        return leaf((int)turns);
    }

    static int größe\ud835\udc65(int turns) {
        return leaf(turns);
    }

    static void names() {
        IntSupplier lambda = () -> work(100000) + work(100000L) + größe\ud835\udc65(100000);
        sink += lambda.getAsInt();
    }

    static final IntSupplier[] SUPPLIERS = {() -> 1, () -> 2, () -> 3, () -> 4};

    static void megamorphic() {
        for (int i = 0; i < 10000; i++)
            sink += SUPPLIERS[i % 4].getAsInt();
    }

    static void intrinsics() {
        for (int i = 0; i < 100; i++) {
            new CRC32().update(bytes, 0, bytes.length);
            System.arraycopy(bytes, 0, bytes, 1 << 15, 1 << 15);
        }
    }

    static void jni() {
        Deflater deflater = new Deflater();
        deflater.setInput(bytes);
        deflater.finish();
        sink += deflater.deflate(new byte[1000]);
        deflater.end();
    }

    static void exceptions() {
        for (int i = 0; i < 100; i++) {
            try {
                sink += Integer.parseInt("x" + i);
            } catch (NumberFormatException expected) {
                sink++;
            }
        }
    }

    static Runnable yielding(int depth) {
        if (depth > 0)
            return yielding(depth - 1);
        sink += leaf(2000000);
        Thread.yield();
        sink += middle(2000000);
        return null;
    }

    static void virtual() throws Exception {
        Runnable body = () -> yielding(20);
        ((Thread)Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, body)).join();
    }

    /** A class of one shape under many names, each in a loader of its own. */
    static IntSupplier load(char letter) throws Exception {
        try (DataInputStream stream = new DataInputStream(Shapes.class.getResourceAsStream("PassingX.class"))) {
            byte[] template = new byte[stream.available()];
            stream.readFully(template);
            String text = new String(template, StandardCharsets.ISO_8859_1).replace("PassingX", "Passing" + letter);
            byte[] code = text.getBytes(StandardCharsets.ISO_8859_1);
            return (IntSupplier) new ClassLoader() {
                Class<?> defined = defineClass(null, code, 0, code.length);
            }.defined.getConstructor()
                .newInstance();
        }
    }

    static void exercise(IntSupplier passing) {
        for (long end = System.nanoTime() + 30000000; System.nanoTime() < end;)
            sink += passing.getAsInt();
    }

    static void withA() throws Exception {
        exercise(load('A'));
    }

    static void withB() throws Exception {
        exercise(load('B'));
    }

    static void unloading() throws Exception {
        if (Math.random() < 0.5)
            withA();
        else
            withB();
        System.gc();
    }

    public static void main(String[] arguments) throws Exception {
        java.lang.reflect.Method shape = Shapes.class.getDeclaredMethod(arguments[0]);
        for (long end = System.nanoTime() + (long)(Double.parseDouble(arguments[1]) * 1e9); System.nanoTime() < end;)
            shape.invoke(null);
    }
}
