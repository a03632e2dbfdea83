import java.util.Map;
import java.util.concurrent.Semaphore;

/** A service whose requests share a pool. */
public final class Accounts {
  static final Semaphore connections = new Semaphore(2, true);

  static Object balance() throws InterruptedException {
    connections.acquire();
    try {
      Thread.sleep(30);
      return 0;
    } finally {
      connections.release();
    }
  }

  public static void main(String[] arguments) throws Exception {
    Serve.routes(12, Map.of("balance", Accounts::balance));
  }
}
