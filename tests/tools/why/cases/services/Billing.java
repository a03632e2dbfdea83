import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/** A billing service. A case chooses its trouble by the routes that it asks for. */
public final class Billing {
  record Customer(Customer next, long balance) {}

  static Customer customers;
  static final byte[][][] statements = new byte[40][][];
  static final AtomicInteger issued = new AtomicInteger();

  static Object invoice() {
    StringBuilder text = new StringBuilder();
    for (int line = 0; line < 2000; line++) text.append("item " + line + "\n");
    return text.length();
  }

  /** Each is kept for long enough to be promoted. */
  static Object statement() {
    statements[issued.incrementAndGet() % statements.length] = new byte[500][1000];
    return issued;
  }

  static synchronized Object nextReceiptNumber() throws InterruptedException {
    Thread.sleep(25);
    return issued.incrementAndGet();
  }

  public static void main(String[] arguments) throws Exception {
    for (int count = Integer.getInteger("customers", 0); count > 0; count--) {
      customers = new Customer(customers, count);
    }
    Serve.routes(32, Map.of("invoice", Billing::invoice, "statement", Billing::statement,
                            "receipt", Billing::nextReceiptNumber));
  }
}
