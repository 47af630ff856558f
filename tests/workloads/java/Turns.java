// Works and rests in turns, for ever.
public class Turns {
  static void work() {
    for (long until = System.nanoTime() + 30_000_000; System.nanoTime() < until; ) {}
  }

  static void rest() throws InterruptedException {
    Thread.sleep(100);
  }

  public static void main(String[] arguments) throws Exception {
    System.out.println("ready");
    for (; ; rest()) work();
  }
}
