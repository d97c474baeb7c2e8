package dev.palmtune;

import static java.nio.charset.StandardCharsets.UTF_8;

import android.content.Context;
import android.os.Handler;
import android.os.Looper;
import android.util.Log;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TimeZone;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.json.JSONException;
import org.json.JSONObject;

/** One run of the executable, and the answers to it. docs/android-app.md has the messages. */
final class Program {
    static final String TAG = "palmtune";
    private static final int STOP_SECONDS = 10;
    private static final int LAST_WORDS_MILLISECONDS = 1000;

    /** Called on the main thread. */
    interface Listener {
        void onReady(Shell.Address address);

        void onWork(Shell.Work work);

        void onExit(String reason);
    }

    private final Context context;
    private final Listener listener;
    private final Downloads downloads;
    private final Process process;
    private final Handler main = new Handler(Looper.getMainLooper());
    private final Map<Long, Fetch> fetches = new HashMap<>(); // The reading thread's own.
    private volatile String lastWords = "";

    /** The child gets the cores that the app has now, and may keep them for good. */
    Program(Context context, Listener listener) throws IOException {
        this.context = context;
        this.listener = listener;
        downloads = new Downloads(context);
        process = describeLaunch(context).start();
        new Thread(this::attend, "palmtune link").start();
    }

    private static ProcessBuilder describeLaunch(Context context) {
        String libraries = context.getApplicationInfo().nativeLibraryDir;
        ProcessBuilder launch = new ProcessBuilder(libraries + "/libpalmtune.so", "app");
        File inbox = context.getExternalFilesDir(null);
        if (inbox != null)
            launch.command().addAll(List.of("--inbox", inbox.getPath()));
        Map<String, String> variables = launch.environment();
        variables.put("PALMTUNE_HOME", context.getNoBackupFilesDir().getPath());
        variables.put("TMPDIR", context.getCacheDir().getPath());
        variables.put("TZ", describeTimeZone());
        // A packed llama-server inherits these, and finds its libraries and the drivers by them.
        variables.put("LD_LIBRARY_PATH", libraries + ":/vendor/lib64");
        variables.put("ADSP_LIBRARY_PATH", libraries);
        return launch;
    }

    /** musl cannot read Android's zones. POSIX counts the offset westwards. */
    private static String describeTimeZone() {
        int east = TimeZone.getDefault().getOffset(System.currentTimeMillis()) / 60_000;
        int minutes = Math.abs(east);
        return String.format(Locale.ROOT,
            east < 0 ? "<-%02d%02d>%1$d:%2$02d" : "<+%02d%02d>-%1$d:%2$02d", minutes / 60,
            minutes % 60);
    }

    void warnOfMemory(int level) {
        send(new JSONObject(Map.of("type", "trim", "level", level)), new byte[0]);
    }

    /** The program stops at the end of its input, and first stores the reply that it is writing. */
    void stop() {
        new Thread(this::end, "palmtune stop").start();
    }

    private int end() {
        try {
            process.getOutputStream().close();
        } catch (IOException gone) {
            Log.i(TAG, "the program has gone already");
        }
        try {
            if (!process.waitFor(STOP_SECONDS, TimeUnit.SECONDS))
                process.destroyForcibly();
            return process.waitFor();
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private void attend() {
        Thread logger =
            new Thread(() -> readLines(process.getErrorStream(), this::log), "palmtune log");
        logger.start();
        readLines(process.getInputStream(), this::hear);
        fetches.values().forEach(Fetch::close);
        int status = end();
        try {
            logger.join(LAST_WORDS_MILLISECONDS);
        } catch (InterruptedException impossible) {
            throw new AssertionError(impossible);
        }
        main.post(() -> listener.onExit("status " + status + "\n" + lastWords));
    }

    private static void readLines(InputStream stream, Consumer<String> consumer) {
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(stream, UTF_8))) {
            for (String line; (line = lines.readLine()) != null;) consumer.accept(line);
        } catch (IOException closed) {
            Log.i(TAG, "the program's output has closed");
        }
    }

    private void log(String line) {
        lastWords = line;
        Log.i(TAG, line);
    }

    private void hear(String line) {
        try {
            dispatch(new JSONObject(line));
        } catch (JSONException malformed) {
            Log.w(TAG, "the program sent what is no message"); // It may hold the key.
        }
    }

    private void dispatch(JSONObject message) throws JSONException {
        long fetchId = message.optLong("fetch");
        switch (message.getString("type")) {
            case "ready" -> {
                Shell.Address address = new Shell.Address(message.getString("link"),
                    message.getString("origin"), message.getString("key"));
                main.post(() -> listener.onReady(address));
            }
            case "work" -> {
                Shell.Work work =
                    Shell.Work.valueOf(message.getString("work").toUpperCase(Locale.ROOT));
                main.post(() -> listener.onWork(work));
            }
            case "battery" -> answer(message, () -> Readings.battery(context));
            case "memory" -> answer(message, () -> Readings.memory(context));
            case "chip" -> answer(message, Readings::chip);
            case "fetch" -> {
                Fetch fetch = new Fetch(message.getString("url"), message.getJSONObject("headers"));
                fetches.put(fetchId, fetch);
                fetch.thread.execute(() -> answer(message, fetch::open));
            }
            case "read" -> {
                Fetch fetch = fetches.get(fetchId);
                fetch.thread.execute(() -> answer(message, fetch::read));
            }
            case "close" -> Optional.ofNullable(fetches.remove(fetchId)).ifPresent(Fetch::close);
            case "download" -> answer(message, () -> downloads.report(message));
            case "forget" -> downloads.forget(message.getString("key"));
            default -> throw new JSONException("an unknown type");
        }
    }

    /** `source` gives the answer's members or its bytes. Whatever it throws is the answer too. */
    private void answer(JSONObject question, Callable<Object> source) {
        Object found;
        try {
            found = source.call();
        } catch (Exception failure) {
            String reason = failure.getMessage();
            found = new JSONObject(Map.of("error", reason != null ? reason : failure.toString()));
        }
        byte[] bytes = found instanceof byte[] payload ? payload : new byte[0];
        JSONObject answer = found instanceof JSONObject members ? members : new JSONObject();
        try {
            send(answer.put("id", question.getLong("id")).put("size", bytes.length), bytes);
        } catch (JSONException malformed) {
            Log.w(TAG, "the program's question has no id");
        }
    }

    private synchronized void send(JSONObject message, byte[] bytes) {
        try {
            OutputStream input = process.getOutputStream();
            input.write((message + "\n").getBytes(UTF_8));
            input.write(bytes);
            input.flush();
        } catch (IOException gone) {
            Log.i(TAG, "the program has gone, and misses a message");
        }
    }
}
