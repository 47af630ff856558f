import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

// A pool whose jobs need a monitor, which an auditor holds nearly all the time.
public class Ledger {
  static long balance;

  static synchronized void post() {
    balance++;
  }

  static synchronized void audit() throws InterruptedException {
    Thread.sleep(200);
  }

  public static void main(String[] arguments) throws InterruptedException {
    ExecutorService pool = Executors.newFixedThreadPool(3);
    System.out.println("ready");
    while (true) {
      for (int i = 0; i < 3; i++) {
        pool.submit(() -> {
          Thread.sleep(10);
          post();
          return null;
        });
      }
      audit();
      Thread.sleep(5);
    }
  }
}
