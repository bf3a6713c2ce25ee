import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/** Waits MODE NUMBER: threads that wait in known ways. Each mode prints a line once it is under way. */
public class Waits {
    static class Ledger {}

    interface Work {
        void run() throws Exception;
    }

    static final Ledger ledger = new Ledger();
    static final Semaphore asked = new Semaphore(0);
    static Pipe pipe;

    static void start(String name, Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static void begin() throws IOException {
        System.out.println("ready");
        if (System.in.read() < 0)
            System.exit(0);
    }

    static void computing() {
        for (long end = System.nanoTime() + 4_000_000; System.nanoTime() < end;)
            continue;
    }

    static void sleeping() throws Exception {
        Thread.sleep(3);
    }

    static void reading() throws Exception {
        pipe.source().read(ByteBuffer.allocate(1));
    }

    static void locking() {
        synchronized (ledger) {
            asked.availablePermits();
        }
    }

    static void holding() throws Exception {
        for (;;) {
            asked.acquire();
            synchronized (ledger) {
                Thread.sleep(1);
                pipe.sink().write(ByteBuffer.allocate(1));
                Thread.sleep(2);
            }
        }
    }

    /** Prints the seconds in each part. */
    static void split(double seconds) throws Exception {
        Work[] parts = {Waits::computing, Waits::sleeping, Waits::reading, Waits::locking};
        double[] spent = new double[4];
        pipe = Pipe.open();
        start("holder", Waits::holding);
        begin();
        for (long end = System.nanoTime() + (long)(seconds * 1e9); System.nanoTime() < end;) {
            for (int i = 0; i < 4; i++) {
                if (i == 2)
                    asked.release();
                long since = System.nanoTime();
                parts[i].run();
                spent[i] += (System.nanoTime() - since) / 1e9;
            }
        }
        System.out.println(spent[0] + " " + spent[1] + " " + spent[2] + " " + spent[3]);
    }

    /** A ReentrantLock, or the monitor of anything else. */
    static void with(Object lock, Work work) throws Exception {
        if (lock instanceof ReentrantLock) {
            ((ReentrantLock)lock).lock();
            work.run();
            ((ReentrantLock)lock).unlock();
        } else {
            synchronized (lock) {
                work.run();
            }
        }
    }

    static void dawdle() throws Exception {
        Thread.sleep(3_600_000);
    }

    /** Two locks that are never released, beside threads that only idle. */
    static void blocked() throws Exception {
        for (Object lock : new Object[] {ledger, new ReentrantLock()}) {
            String what = lock == ledger ? "monitor" : "lock";
            CountDownLatch held = new CountDownLatch(1);
            start("the holder of the " + what + " \u2603", () -> with(lock, () -> {
                      held.countDown();
                      dawdle();
                  }));
            held.await();
            start("waits for the " + what, () -> with(lock, () -> {}));
        }
        ExecutorService pool = Executors.newFixedThreadPool(3);
        for (int i = 0; i < 3; i++)
            pool.submit(() -> {});
        Object idle = new Object();
        start("Object.wait", () -> with(idle, idle::wait));
        start("latch", new CountDownLatch(1)::await);
        System.gc();
    }

    static void embrace(String name, Object first, Object second) {
        CountDownLatch both = new CountDownLatch(2);
        for (Object[] order : new Object[][] {{first, second, " left"}, {second, first, " right"}})
            start(name + order[2], () -> with(order[0], () -> {
                      both.countDown();
                      both.await();
                      with(order[1], () -> {});
                  }));
    }

    /** Takes two locks in either order, but never both orders at once. */
    static void contend(int index, Object[] locks) throws Exception {
        for (int turn = index;; turn = (turn + 1) % 6) {
            Object first = locks[turn % 2], second = locks[1 - turn % 2];
            Work work = () -> java.util.concurrent.locks.LockSupport.parkNanos(new byte[10000].length);
            if (turn % 3 == 0)
                with(locks[2], () -> with(first, () -> with(second, work)));
            else
                with(first, work);
        }
    }

    public static void main(String[] arguments) throws Exception {
        double number = Double.parseDouble(arguments[1]);
        Object[] locks = {ledger, new ReentrantLock(), new Object()};
        if (arguments[0].equals("split"))
            split(number);
        if (arguments[0].equals("blocked"))
            blocked();
        if (arguments[0].equals("deadlock")) {
            embrace("monitors", new Ledger(), new Ledger());
            embrace("locks", new ReentrantLock(), new ReentrantLock());
            embrace("both", new Ledger(), new ReentrantLock());
        }
        for (int i = 0; arguments[0].equals("contention") && i < number; i++) {
            int index = i;
            start("rival", () -> contend(index, locks));
        }
        Thread.sleep(300);
        begin();
        System.exit(0);
    }
}
