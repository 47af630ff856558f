// Spins in outer > the virtual machine's native reflection > inner > spin.
public class Chain {
  static int sum;

  static void spin() {
    for (int i = 0; i < 1000000; i++) sum = sum * 31 + i;
  }

  public static void inner() {
    for (int i = 0; i < 600; i++) spin();
  }

  static void outer() throws Exception {
    Chain.class.getMethod("inner").invoke(null);
  }

  public static void main(String[] arguments) throws Exception {
    outer();
  }
}
