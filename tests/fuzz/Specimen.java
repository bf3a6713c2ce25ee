/** For the fuzzer `hotspot`: threads that wait for every sort of lock, and one that runs every sort of code. */
public class Specimen {
    static void run() {
        Shapes.calls();
        Shapes.names();
        Shapes.megamorphic();
        Shapes.intrinsics();
    }

    public static void main(String[] arguments) throws Exception {
        Waits.blocked();
        for (int i = 0; i < 10; i++)
            run();
        System.out.println("ready");
        for (;;)
            run();
    }
}
