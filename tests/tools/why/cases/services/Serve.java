import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

/** What the Java services share. */
final class Serve {
  static void routes(int threads, Map<String, Callable<Object>> routes) throws IOException {
    int port = Integer.parseInt(System.getenv("PORT"));
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 512);
    routes.forEach((path, handler) -> server.createContext("/app/" + path, exchange -> {
      try (exchange) {
        byte[] body = String.valueOf(handler.call()).getBytes();
        exchange.sendResponseHeaders(200, body.length);
        exchange.getResponseBody().write(body);
      } catch (Exception error) {
        throw new IOException(error);
      }
    }));
    server.setExecutor(Executors.newFixedThreadPool(threads));
    server.start();
  }
}
