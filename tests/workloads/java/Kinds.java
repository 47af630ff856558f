import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

// Spends some time in each kind of frame and of wait, from the first line of input. Its argument is upcall.c's library.
public class Kinds {
  static final Object MONITOR = new Object();
  static final ReentrantLock LOCK = new ReentrantLock();
  static volatile boolean littering = true;
  static volatile long sum;

  static void spin(long milliseconds) {
    for (long until = System.nanoTime() + milliseconds * 1_000_000; System.nanoTime() < until; ) {
      for (int i = 0; i < 1000; i++) sum = sum * 31 + i;
    }
  }

  static void nap(long milliseconds) {
    try {
      Thread.sleep(milliseconds);
    } catch (InterruptedException impossible) {
    }
  }

  static Thread start(String name, Runnable job) {
    Thread thread = new Thread(job, name);
    thread.start();
    return thread;
  }

  static native void down(int depth);

  static void up(int depth) {
    if (depth > 0) down(depth - 1);
    if (depth == 0) spin(200);
  }

  // A long cycle of calls, so that only a memory of the whole stack sees that it repeats.
  static void step0(int laps) { step1(laps); }
  static void step1(int laps) { step2(laps); }
  static void step2(int laps) { step3(laps); }
  static void step3(int laps) { step4(laps); }
  static void step4(int laps) { step5(laps); }
  static void step5(int laps) { step6(laps); }
  static void step6(int laps) { step7(laps); }
  static void step7(int laps) { step8(laps); }
  static void step8(int laps) { step9(laps); }
  static void step9(int laps) { step10(laps); }
  static void step10(int laps) { step11(laps); }
  static void step11(int laps) { step12(laps); }
  static void step12(int laps) { step13(laps); }
  static void step13(int laps) { step14(laps); }
  static void step14(int laps) { step15(laps); }
  static void step15(int laps) { step16(laps); }
  static void step16(int laps) { step17(laps); }
  static void step17(int laps) { step18(laps); }
  static void step18(int laps) { step19(laps); }
  static void step19(int laps) {
    if (laps > 1) step0(laps - 1);
    if (laps == 1) spin(100);
  }

  static void litter() {
    List<int[]> kept = new ArrayList<>();
    for (int i = 0; i < 500_000; i++) kept.add(new int[4]);
    for (int i = 0; i < 4; i++) System.gc();
    littering = kept.isEmpty();
  }

  static void bystander() {
    while (littering) sum++;
  }

  static void contend() {
    synchronized (MONITOR) {
      sum++;
    }
  }

  static void hold() {
    synchronized (MONITOR) {
      start("contender", Kinds::contend);
      nap(200);
    }
  }

  static void queueUp() {
    LOCK.lock();
    LOCK.unlock();
  }

  static void own() {
    LOCK.lock();
    start("queuer", Kinds::queueUp);
    nap(200);
    LOCK.unlock();
  }

  static void fresh() {
    spin(150);
  }

  // Sleeping unmounts a virtual thread, and a deep one gets only its inner frames back.
  static void resumed(int depth) {
    if (depth > 0) {
      resumed(depth - 1);
    } else {
      nap(1);
      spin(150);
    }
  }

  static void virtual() {
    fresh();
    resumed(3);
    resumed(300);
  }

  public static void main(String[] arguments) throws Exception {
    System.load(arguments[0]);
    System.out.println("ready");
    System.in.read();
    down(1);
    step0(30);
    start("a-bystander-with-a-long-name-\u5408\u8a08", Kinds::bystander);
    litter();
    hold();
    own();
    if (Double.parseDouble(System.getProperty("java.specification.version")) >= 21) {
      ((ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)).submit(Kinds::virtual).get();
    }
    System.out.println("done");
    System.in.read();
  }
}
