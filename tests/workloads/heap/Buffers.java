// Keeps 100 direct buffers, whose memory the JVM takes from malloc.
import java.nio.ByteBuffer;

public class Buffers {
    static final ByteBuffer[] kept = new ByteBuffer[100];

    static void remember(int index) {
        kept[index] = ByteBuffer.allocateDirect(40000);
    }

    public static void main(String[] arguments) throws Exception {
        ByteBuffer.allocateDirect(1);
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < kept.length; i++) {
            remember(i);
        }
        System.out.println("done");
        System.in.read();
    }
}
