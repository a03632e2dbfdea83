import java.io.FileInputStream;
import java.util.Map;
import java.util.Vector;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A ledger service. A case chooses its trouble by the routes that it asks for. */
public final class Ledger {
  static final Object accounts = new Object(), journal = new Object();
  static final ExecutorService signers = Executors.newFixedThreadPool(2);
  static final Vector<FileInputStream> templates = new Vector<>();

  static Object transfer(Object first, Object second) throws InterruptedException {
    synchronized (first) {
      Thread.sleep(100);
      synchronized (second) {
        return "moved";
      }
    }
  }

  static Object signDocument() throws Exception {
    return signers.submit(() -> {
      Thread.sleep(20);
      return "signed";
    }).get();
  }

  static Object loadTemplate() throws Exception {
    FileInputStream template = new FileInputStream("letter.txt");
    templates.add(template);
    return template.read();
  }

  public static void main(String[] arguments) throws Exception {
    Serve.routes(32, Map.of("debit", () -> transfer(accounts, journal),
                            "credit", () -> transfer(journal, accounts),
                            "sign", Ledger::signDocument, "letter", Ledger::loadTemplate));
  }
}
