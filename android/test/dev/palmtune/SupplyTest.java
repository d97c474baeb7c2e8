package dev.palmtune;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.ActivityManager;
import android.app.DownloadManager;
import android.content.Intent;
import android.os.BatteryManager;
import android.os.Build;
import android.os.PowerManager;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import org.json.JSONObject;
import org.junit.Rule;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.shadow.api.Shadow;
import org.robolectric.shadows.ShadowDownloadManager;
import org.robolectric.shadows.ShadowDownloadManager.ShadowRequest;
import org.robolectric.shadows.ShadowLog;
import org.robolectric.util.ReflectionHelpers;

/** What the shell fetches for the program: readings, look-ups and downloads. */
@RunWith(RobolectricTestRunner.class)
public final class SupplyTest {
    // The hub wants the token, and redirects to another server, which must never see it.
    private static final String GATED = "{'source': 'a/b', 'token': 'hf_secret'}";

    @Rule public final Phone phone = new Phone();

    private ShadowDownloadManager manager() {
        return shadowOf(phone.shell.getSystemService(DownloadManager.class));
    }

    private ShadowRequest awaitJob() throws Exception {
        phone.await(() -> manager().getRequestCount() == 1);
        return Shadow.extract(manager().getRequest(0));
    }

    @Test
    @SuppressWarnings("deprecation") // The system still sends the battery's state this way.
    public void readingsReachTheConsole() throws Exception {
        phone.shell.sendStickyBroadcast(new Intent(Intent.ACTION_BATTERY_CHANGED)
                .putExtra(BatteryManager.EXTRA_PLUGGED, 0)
                .putExtra(BatteryManager.EXTRA_LEVEL, 64)
                .putExtra(BatteryManager.EXTRA_SCALE, 100)
                .putExtra(BatteryManager.EXTRA_TEMPERATURE, 335)
                .putExtra(BatteryManager.EXTRA_VOLTAGE, 3900));
        shadowOf(phone.shell.getSystemService(BatteryManager.class))
            .setIntProperty(BatteryManager.BATTERY_PROPERTY_CURRENT_NOW, -700_000);
        shadowOf(phone.shell.getSystemService(PowerManager.class))
            .setCurrentThermalStatus(PowerManager.THERMAL_STATUS_MODERATE);
        ReflectionHelpers.setStaticField(Build.class, "SOC_MANUFACTURER", "Google");
        ReflectionHelpers.setStaticField(Build.class, "SOC_MODEL", "GS201");
        phone.open();
        JSONObject device = phone.call("device", null);
        JSONObject sensors = device.getJSONObject("sensors");
        assertEquals("Google GS201", device.getString("chip"));
        assertEquals("battery", sensors.getString("supply"));
        assertEquals(64, sensors.getInt("battery_percent"));
        assertEquals(33.5, sensors.getDouble("battery_celsius"), 0);
        assertEquals("moderate", sensors.getString("thermal_status"));
        assertTrue(sensors.isNull("power_unavailable"));
        assertTrue(device.getLong("available_bytes") > 0);
    }

    @Test
    @SuppressWarnings("deprecation") // Android 13 and older send this level.
    public void memoryWarningsReachTheProgram() throws Exception {
        phone.open();
        ActivityManager.MemoryInfo memory = new ActivityManager.MemoryInfo();
        memory.lowMemory = true;
        shadowOf(phone.shell.getSystemService(ActivityManager.class)).setMemoryInfo(memory);
        assertEquals(0, phone.call("device", null).getLong("available_bytes"));
        phone.service.get().onTrimMemory(ProgramService.TRIM_MEMORY_RUNNING_CRITICAL);
        phone.await(
            () -> ShadowLog.getLogsForTag(Program.TAG).toString().contains("short of memory"));
    }

    @Test
    public void aDownloadIsHandedOverAndOutlivesACrash() throws Exception {
        phone.open();
        phone.call("downloads", GATED);
        ShadowRequest job = awaitJob();
        assertEquals("m.gguf", job.getTitle());
        assertTrue(job.getRequestHeaders().isEmpty());
        assertFalse(job.getUri().toString().startsWith(System.getenv("HF_ENDPOINT") + "/"));
        phone.process().destroyForcibly();

        byte[] content;
        try (InputStream body =
                 new URL(job.getUri().toString()).openConnection(Proxy.NO_PROXY).getInputStream()) {
            content = body.readAllBytes();
        }
        Files.write(Path.of(job.getDestination().getPath()), content);
        job.setBytesSoFar(content.length);
        job.setStatus(DownloadManager.STATUS_SUCCESSFUL);

        phone.await(() -> phone.starts().size() == 2 && phone.page() != null);
        assertEquals(1, manager().getRequestCount());
        phone.finish(phone.call("downloads", GATED), "done");
        phone.await(() -> manager().getRequestCount() == 0);
        Path model = phone.shell.getNoBackupFilesDir().toPath().resolve("models/m.gguf");
        assertArrayEquals(content, Files.readAllBytes(model));
    }

    @Test
    public void aFailedJobGivesWayToTheShellsConnection() throws Exception {
        phone.open();
        JSONObject task = phone.call("downloads", GATED);
        awaitJob().setStatus(DownloadManager.STATUS_FAILED);
        assertEquals("m", phone.finish(task, "done").getJSONObject("result").getString("name"));
    }

    @Test
    public void cancellingRemovesTheJob() throws Exception {
        phone.open();
        JSONObject task = phone.call("downloads", GATED);
        awaitJob();
        phone.cancel(task);
        phone.finish(task, "cancelled");
        phone.await(() -> manager().getRequestCount() == 0);
    }

    @Test
    public void theHubsRefusalIsExplained() throws Exception {
        phone.open();
        JSONObject task = phone.finish(phone.call("downloads", "{'source': 'a/b'}"), "failed");
        assertTrue(task.toString(), task.toString().contains("the repository is gated"));
    }
}
