package dev.palmtune;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.Notification;
import android.webkit.WebView;
import android.widget.TextView;
import java.io.File;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.TimeZone;
import org.json.JSONObject;
import org.junit.Rule;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.shadows.ShadowPowerManager;

/** Starting, stopping, and what goes on in between. */
@RunWith(RobolectricTestRunner.class)
public final class LifeTest {
    private static final String ENDLESS = "{'text': 'Sing!', 'draft': {}}";

    @Rule public final Phone phone = new Phone();

    private static boolean isAwake() {
        return ShadowPowerManager.getLatestWakeLock().isHeld();
    }

    private int written(JSONObject reply) throws Exception {
        return phone.now(reply).getJSONArray("events").length();
    }

    private String dump(String... arguments) {
        StringWriter text = new StringWriter();
        phone.service.get().dump(null, new PrintWriter(text), arguments);
        return text.toString();
    }

    @Test
    public void startsOnceItHasTheFocus() throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("GMT-03:30"));
        phone.show();
        assertNull(shadowOf(phone.shell).peekNextStartedService());
        phone.focus(true);
        phone.await(() -> phone.page() != null);
        JSONObject settings = phone.call("settings", null);
        String link = settings.getString("url") + "/#key=" + settings.getString("key");
        assertEquals(link, shadowOf(phone.page()).getLastLoadedUrl());
        assertNotNull(shadowOf(phone.service.get()).getLastForegroundNotification());
        assertTrue(new File(phone.shell.getNoBackupFilesDir(), "palmtune.db").exists());
        assertTrue(phone.starts().get(0).endsWith(" -0330"));
        assertFalse(isAwake());
        assertEquals("palmtune-focus true\npalmtune-link " + link + "\n", dump("link"));
        phone.focus(false);
        assertEquals("palmtune-focus false\n", dump("-a"));
    }

    @Test
    public void restartsAfterACrash() throws Exception {
        phone.openWithModel();
        phone.call("replies", ENDLESS);
        phone.await(LifeTest::isAwake);
        WebView first = phone.page();
        phone.process().destroyForcibly();
        phone.await(() -> phone.page() == null);
        assertTrue(shadowOf(first).wasDestroyCalled());
        assertFalse(isAwake());
        phone.await(() -> phone.page() != null);
        assertEquals(2, phone.starts().size());
        assertEquals(1, phone.call("chats", null).getJSONArray("chats").length());
    }

    @Test
    public void aProgramFromTheBackgroundIsReplacedInFocus() throws Exception {
        phone.open();
        phone.focus(false);
        phone.process().destroyForcibly();
        phone.await(() -> phone.starts().size() == 2 && phone.page() != null);
        phone.focus(true);
        phone.await(() -> phone.starts().size() == 3 && phone.page() != null);
    }

    @Test
    public void givesUpOnAProgramThatKeepsDying() throws Exception {
        phone.install("echo the disk is on fire >&2; exit 7");
        phone.show();
        phone.focus(true);
        phone.await(() -> shadowOf(phone.service.get()).isStoppedBySelf());
        assertEquals(5, phone.starts().size());
        String notice = ((TextView) phone.frame().getChildAt(0)).getText().toString();
        assertTrue(notice, notice.endsWith("status 7\nthe disk is on fire"));
    }

    @Test
    public void rotationKeepsThePageAndARebuildTheProgram() throws Exception {
        phone.open();
        WebView page = phone.page();
        RuntimeEnvironment.setQualifiers("+land");
        phone.activity.configurationChange();
        assertSame(page, phone.page());
        String link = shadowOf(page).getLastLoadedUrl();
        phone.activity.recreate();
        phone.focus(true);
        assertNotEquals(page, phone.page());
        assertEquals(link, shadowOf(phone.page()).getLastLoadedUrl());
        phone.call("settings", null);
        assertEquals(1, phone.starts().size());
    }

    @Test
    public void aReplyGoesOnInTheBackground() throws Exception {
        phone.openWithModel();
        JSONObject reply = phone.call("replies", ENDLESS);
        phone.await(() -> written(reply) > 1);
        phone.focus(false);
        phone.activity.pause().stop().destroy();
        phone.service.get().onTrimMemory(ProgramService.TRIM_MEMORY_UI_HIDDEN);
        int before = written(reply);
        phone.await(() -> isAwake() && written(reply) > before);
        phone.open();
        phone.cancel(reply);
        phone.finish(reply, "done");
        phone.await(() -> !isAwake());
        assertEquals(1, phone.starts().size());
    }

    @Test
    public void aSweepKeepsTheScreenOn() throws Exception {
        phone.openWithModel();
        assertFalse(phone.frame().getKeepScreenOn());
        JSONObject sweep =
            phone.call("sweeps", "{'model': 'actor', 'effort': 'full', 'goal': 'steady'}");
        phone.await(() -> phone.frame().getKeepScreenOn() && isAwake());
        phone.cancel(sweep);
        phone.await(() -> !phone.frame().getKeepScreenOn() && !isAwake());
    }

    @Test
    public void theNotificationStopsIt() throws Exception {
        phone.open();
        Notification shown = shadowOf(phone.service.get()).getLastForegroundNotification();
        assertEquals("Stop", shown.actions[0].title.toString());
        phone.deliver(shadowOf(shown.actions[0].actionIntent).getSavedIntent());
        assertTrue(phone.activity.get().isFinishing());
        assertTrue(shadowOf(phone.service.get()).isStoppedBySelf());
        phone.service.destroy();
        phone.service = null;
        phone.await(() -> phone.process() == null);
        assertEquals(1, phone.starts().size());
    }
}
