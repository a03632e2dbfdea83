import java.util.Map;
import java.util.concurrent.Semaphore;

/** A service whose requests share two monitors and a pool. */
public final class Accounts {
  static final Object savings = new Object(), loans = new Object();
  static final Semaphore connections = new Semaphore(2, true);

  static Object move(Object from, Object to) throws InterruptedException {
    synchronized (from) {
      Thread.sleep(200);
      synchronized (to) {
        return "moved";
      }
    }
  }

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
    Serve.routes(12, Map.of("repay", () -> move(savings, loans), "borrow", () -> move(loans, savings),
                            "balance", Accounts::balance));
  }
}
