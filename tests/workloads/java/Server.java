import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URL;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;
import javax.xml.parsers.DocumentBuilderFactory;

// The JDK's HTTP server with a pool of threads, and a client that keeps it busy for the given seconds. A second
// argument names another kind of executor. With -Dport=PORT it serves other clients, until it is killed.
public class Server {
  static String item(int number) {
    try {
      return String.format("<item price='%.2f'>%d</item>", number / (double) (100 / (number % 50)), number);
    } catch (ArithmeticException free) {
      return "<free/>";
    }
  }

  static void serve(HttpExchange exchange) throws IOException {
    String order = IntStream.range(0, 200).mapToObj(Server::item).collect(Collectors.joining("", "<order>", "</order>"));
    exchange.sendResponseHeaders(200, 0);
    try (OutputStream out = new GZIPOutputStream(exchange.getResponseBody())) {
      String text = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new java.io.ByteArrayInputStream(order.getBytes())).getDocumentElement().getTextContent();
      out.write(text.replaceAll("(\\d)\\1", "$1").getBytes());
      out.write(Base64.getEncoder().encode(MessageDigest.getInstance("SHA-256").digest(order.getBytes())));
    } catch (Exception failure) {
      // Other clients may hang up at any time. Its own never does.
      if (!(failure instanceof IOException) || Integer.getInteger("port") == null) Runtime.getRuntime().halt(1);
      exchange.close();
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), Integer.getInteger("port", 0)), 0);
    server.createContext("/", Server::serve);
    server.setExecutor(arguments.length > 1 ? (Executor) Executors.class.getMethod(arguments[1]).invoke(null) : Executors.newFixedThreadPool(8));
    server.start();
    if (Integer.getInteger("port") != null) return;
    URL url = new URL("http://127.0.0.1:" + server.getAddress().getPort() + "/");
    for (long until = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000; System.nanoTime() < until; ) {
      try (InputStream in = url.openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
        while (in.read() >= 0) {}
      }
    }
    System.exit(0);
  }
}
