package dev.palmtune;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.content.Intent;
import android.os.Looper;
import android.view.ViewGroup;
import android.webkit.WebView;
import java.io.File;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import org.json.JSONObject;
import org.junit.rules.ExternalResource;
import org.robolectric.Robolectric;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.android.controller.ServiceController;

/** Does Android's part around the app, whose executable is the real program built for this host. */
final class Phone extends ExternalResource {
    private static final long PATIENCE_NANOSECONDS = 60_000_000_000L;

    Shell shell;
    ActivityController<ConsoleActivity> activity;
    ServiceController<ProgramService> service;
    private Path libraries;

    @Override
    protected void before() throws Exception {
        shell = (Shell) RuntimeEnvironment.getApplication();
        libraries = Files.createDirectory(shell.getCacheDir().toPath().resolve("native libraries"));
        shell.getApplicationInfo().nativeLibraryDir = libraries.toString();
        install("exec \"$PALMTUNE_PROGRAM\" \"$@\" --port 0");
    }

    @Override
    protected void after() {
        if (service != null)
            service.destroy();
    }

    /** The executable becomes a script that notes its process id and its zone, then does this. */
    void install(String command) throws Exception {
        File script = libraries.resolve("libpalmtune.so").toFile();
        Files.writeString(script.toPath(),
            "#!/bin/sh\necho $$ $(date +%z) >>\"${0%/*}/starts\"\n" + command + "\n");
        assertTrue(script.setExecutable(true));
    }

    List<String> starts() throws Exception {
        Path log = libraries.resolve("starts");
        return Files.exists(log) ? Files.readAllLines(log) : List.of();
    }

    /** The latest start's process, or null once it has gone. */
    ProcessHandle process() throws Exception {
        List<String> starts = starts();
        return ProcessHandle.of(Long.parseLong(starts.get(starts.size() - 1).split(" ")[0]))
            .orElse(null);
    }

    void show() {
        activity =
            Robolectric.buildActivity(ConsoleActivity.class).create().start().resume().visible();
    }

    void focus(boolean hasFocus) {
        activity.get().onWindowFocusChanged(hasFocus);
        for (Intent intent; (intent = shadowOf(shell).getNextStartedService()) != null;)
            deliver(intent);
    }

    void deliver(Intent intent) {
        if (service == null)
            service = Robolectric.buildService(ProgramService.class).create();
        assertEquals(ProgramService.class.getName(), intent.getComponent().getClassName());
        service.get().onStartCommand(intent, 0, 1);
    }

    void open() throws Exception {
        show();
        focus(true);
        await(() -> page() != null);
    }

    /** Opens the app, with a model pushed as adb does it. */
    void openWithModel() throws Exception {
        Path pushed = shell.getExternalFilesDir(null).toPath().resolve("actor.gguf");
        Files.copy(Path.of(System.getenv("PALMTUNE_ACTOR")), pushed);
        open();
        await(() -> !Files.exists(pushed));
    }

    ViewGroup frame() {
        return (ViewGroup) activity.get()
            .<ViewGroup>findViewById(android.R.id.content)
            .getChildAt(0);
    }

    WebView page() {
        return (WebView) frame().getChildAt(1);
    }

    /** The main thread's clock runs as the real one does. */
    void await(Callable<Boolean> condition) throws Exception {
        for (long start = System.nanoTime(); !condition.call(); Thread.sleep(10)) {
            assertTrue("it never happened", System.nanoTime() - start < PATIENCE_NANOSECONDS);
            shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(10));
        }
    }

    /** Calls the console's API as the page does. With a body, it is a POST. */
    JSONObject call(String route, String body) throws Exception {
        Shell.Address address = shell.status.address();
        URL url = new URL(address.origin() + "/api/" + route);
        HttpURLConnection connection = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
        connection.setRequestProperty("Authorization", "Bearer " + address.key());
        connection.setDoOutput(body != null);
        if (body != null)
            connection.getOutputStream().write(body.replace('\'', '"').getBytes(UTF_8));
        assertEquals(route, 200, connection.getResponseCode());
        return new JSONObject(new String(connection.getInputStream().readAllBytes(), UTF_8));
    }

    JSONObject now(JSONObject task) throws Exception {
        return call("tasks/" + task.getLong("id"), null);
    }

    JSONObject finish(JSONObject task, String state) throws Exception {
        await(() -> !List.of("waiting", "running").contains(now(task).getString("state")));
        JSONObject ended = now(task);
        assertEquals(ended.toString(), state, ended.getString("state"));
        return ended;
    }

    void cancel(JSONObject task) throws Exception {
        call("tasks/" + task.getLong("id") + "/cancel", "");
    }
}
