import java.io.File;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.tools.ToolProvider;

/** Compile SECONDS SOURCES OUTPUT: runs javac on a folder again and again, and prints how often. */
public class Compile {
    public static void main(String[] arguments) throws Exception {
        long end = System.nanoTime() + (long)(Double.parseDouble(arguments[0]) * 1e9);
        List<String> options = new ArrayList<>(Arrays.asList("-nowarn", "-proc:none", "-d", arguments[2]));
        Files.createDirectories(new File(arguments[2]).toPath());
        for (File source : new File(arguments[1]).listFiles())
            options.add(source.getPath());
        int rounds = 0;
        for (; System.nanoTime() < end; rounds++)
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options.toArray(new String[0])) != 0)
                throw new AssertionError();
        System.out.println(rounds);
    }
}
