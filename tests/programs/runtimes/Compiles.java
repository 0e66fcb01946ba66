import javax.tools.ToolProvider;

/** Compiles a source file over and over, for the given milliseconds: many deep, varied stacks. */
public class Compiles {
    public static void main(String[] arguments) {
        long until = System.currentTimeMillis() + Long.parseLong(arguments[0]);
        while (System.currentTimeMillis() < until)
            ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", ".", arguments[1]);
    }
}
