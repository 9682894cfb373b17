// At each line of input, keeps a Deflater from interpreted code or, once it is hot, from compiled and inlined code.
import java.util.*;
import java.util.zip.Deflater;

public class Replies {
    static final List<Deflater> kept = new ArrayList<>();

    static void compress(boolean keeps) {
        Deflater deflater = new Deflater();
        if (keeps) kept.add(deflater); else deflater.end();
    }

    static void serve(int count) {
        for (int request = 1; request <= count; request++) compress(request % 1000 == 1);
    }

    public static void main(String[] arguments) {
        System.out.println();
        for (Scanner input = new Scanner(System.in); input.hasNextInt(); System.out.println())
            serve(input.nextInt());
    }
}
