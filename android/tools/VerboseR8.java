import com.android.tools.r8.CompilationFailedException;
import com.android.tools.r8.R8;
import com.android.tools.r8.R8Command;
import com.android.tools.r8.origin.Origin;

/** R8, naming each class that it adds after its purpose. Its command line has no flag for that. */
final class VerboseR8 {
    public static void main(String[] arguments) throws CompilationFailedException {
        R8.run(
            R8Command.parse(arguments, Origin.root()).setEnableVerboseSyntheticNames(true).build());
    }
}
