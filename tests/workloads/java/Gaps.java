import java.util.Scanner;

// As gaps.py: for each line of input, spins 30 calls deep for that many seconds, and prints the microseconds taken from it.
public class Gaps {
  static long taken;
  static long before;

  static void spin() {
    for (int i = 0; i < 10_000; i++) {
      long now = System.nanoTime();
      if (now - before > 2000 && now - before < 2_000_000) taken += now - before;
      before = now;
    }
  }

  static void even(int depth) {
    if (depth == 0) spin();
    else odd(depth - 1);
  }

  static void odd(int depth) {
    even(depth - 1);
  }

  public static void main(String[] arguments) {
    for (Scanner input = new Scanner(System.in); input.hasNextLong(); System.out.println(taken / 1000)) {
      long length = input.nextLong() * 1_000_000_000L;
      taken = 0;
      before = System.nanoTime();
      for (long until = before + length; before < until; ) even(28);
    }
  }
}
