import java.util.ArrayList;
import java.util.List;

/** After a line of input, rememberOrder keeps 60 MiB. */
public class Grows {
  static final List<byte[]> orders = new ArrayList<>();

  static void rememberOrder() {
    orders.add(new byte[60 << 10]);
  }

  public static void main(String[] arguments) throws Exception {
    System.out.println("ready");
    System.in.read();
    for (int i = 0; i < 1024; i++) rememberOrder();
    System.out.println("grown");
    System.in.read();
  }
}
