package dev.palmtune;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.Activity;
import android.app.AlertDialog;
import android.content.Intent;
import android.database.Cursor;
import android.net.Uri;
import android.view.KeyEvent;
import android.webkit.WebChromeClient.FileChooserParams;
import android.webkit.WebResourceRequest;
import android.webkit.WebViewClient;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.shadows.ShadowActivity;
import org.robolectric.shadows.ShadowAlertDialog;
import org.robolectric.shadows.ShadowLooper;
import org.robolectric.shadows.ShadowToast;
import org.robolectric.shadows.ShadowWebView;

/** Where the page may go, and how files reach it and leave it. */
@RunWith(RobolectricTestRunner.class)
public final class PageTest {
    private static final Uri DOCUMENT = Uri.parse("content://documents/1");

    @Rule public final Phone phone = new Phone();
    private ShadowActivity activity;

    private record Request(Uri getUrl, boolean hasGesture, boolean isForMainFrame,
        boolean isRedirect, String getMethod, Map<String, String> getRequestHeaders)
        implements WebResourceRequest {
        Request(String link, boolean isTapped) {
            this(Uri.parse(link), isTapped, true, false, "GET", Map.of());
        }
    }

    private static final class OneFile extends FileChooserParams {
        @Override
        public int getMode() {
            return MODE_OPEN;
        }

        @Override
        public String[] getAcceptTypes() {
            return new String[0];
        }

        @Override
        public boolean isCaptureEnabled() {
            return false;
        }

        @Override
        public CharSequence getTitle() {
            return null;
        }

        @Override
        public String getFilenameHint() {
            return null;
        }

        @Override
        public Intent createIntent() {
            return null;
        }
    }

    @Before
    public void open() throws Exception {
        phone.open();
        activity = shadowOf(phone.activity.get());
        activity.clearNextStartedActivities();
    }

    private String export(String route, String name) {
        return ((Page.Bridge) shadowOf(phone.page()).getJavascriptInterface("palmtuneApp"))
            .share(route, name);
    }

    private Intent exportBackup(int button) {
        assertEquals("", export("backup", "palmtune-1.db"));
        ShadowAlertDialog.getLatestAlertDialog().getButton(button).performClick();
        ShadowLooper.idleMainLooper();
        return activity.getNextStartedActivity();
    }

    @Test
    public void thePageGoesNowhereElse() {
        WebViewClient client = shadowOf(phone.page()).getWebViewClient();
        String origin = phone.shell.status.address().origin();
        assertFalse(client.shouldOverrideUrlLoading(null, new Request(origin + "/#lab", true)));
        assertNull(client.shouldInterceptRequest(null, new Request(origin + "/api/lab", false)));
        for (String link :
            List.of(origin + "0/", origin + "@site.example/", "file:///a", "intent:a")) {
            assertTrue(link,
                client.shouldOverrideUrlLoading(null, new Request(link, !link.startsWith("http"))));
            assertEquals(
                403, client.shouldInterceptRequest(null, new Request(link, false)).getStatusCode());
        }
        assertNull(activity.getNextStartedActivity());
        assertTrue(
            client.shouldOverrideUrlLoading(null, new Request("https://site.example/", true)));
        assertEquals("https://site.example/", activity.getNextStartedActivity().getDataString());
    }

    private void pressBack(String sheetsClosed) {
        assertTrue(phone.activity.get().onKeyDown(
            KeyEvent.KEYCODE_BACK, new KeyEvent(KeyEvent.ACTION_DOWN, KeyEvent.KEYCODE_BACK)));
        shadowOf(phone.page()).getLastEvaluatedJavascriptCallback().onReceiveValue(sheetsClosed);
    }

    @Test
    public void backClosesASheetThenGoesBackThenLeaves() {
        ShadowWebView view = shadowOf(phone.page());
        view.pushEntryToHistory("#chat");
        view.pushEntryToHistory("#lab");
        pressBack("1");
        assertEquals(0, view.getGoBackInvocations());
        pressBack("0");
        assertEquals(1, view.getGoBackInvocations());
        assertFalse(activity.isTaskMovedToBack());
        pressBack("0");
        assertTrue(activity.isTaskMovedToBack());
    }

    @Test
    public void notificationsAreAskedForUntilAllowed() {
        assertNotNull(activity.getLastRequestedPermission());
        shadowOf(phone.shell).grantPermissions(Manifest.permission.POST_NOTIFICATIONS);
        phone.activity.recreate();
        Newer.askForNotifications(phone.activity.get());
        assertNull(shadowOf(phone.activity.get()).getLastRequestedPermission());
    }

    @Test
    public void thePickerAnswersThePageEvenWithNothing() {
        List<String> answers = new ArrayList<>();
        for (int outcome : new int[] {Activity.RESULT_CANCELED, Activity.RESULT_OK}) {
            shadowOf(phone.page())
                .getWebChromeClient()
                .onShowFileChooser(
                    null, files -> answers.add(Arrays.toString(files)), new OneFile());
            Intent picker = activity.getNextStartedActivity();
            assertEquals(Intent.ACTION_OPEN_DOCUMENT, picker.getAction());
            activity.receiveResult(picker, outcome, new Intent().setData(DOCUMENT));
        }
        assertEquals(List.of("null", "[" + DOCUMENT + "]"), answers);
    }

    @Test
    public void anExportIsSaved() throws Exception {
        ByteArrayOutputStream saved = new ByteArrayOutputStream();
        shadowOf(phone.shell.getContentResolver()).registerOutputStream(DOCUMENT, saved);
        Intent where = exportBackup(AlertDialog.BUTTON_POSITIVE);
        assertEquals("palmtune-1.db", where.getStringExtra(Intent.EXTRA_TITLE));
        activity.receiveResult(where, Activity.RESULT_OK, new Intent().setData(DOCUMENT));
        phone.await(() -> "Saved".equals(ShadowToast.getTextOfLatestToast()));
        assertTrue(saved.toString(UTF_8).startsWith("SQLite format 3"));
    }

    @Test
    public void anExportIsSharedAndNothingElse() throws Exception {
        Intent send = exportBackup(AlertDialog.BUTTON_NEUTRAL)
                          .getParcelableExtra(Intent.EXTRA_INTENT, Intent.class);
        Uri link = send.getParcelableExtra(Intent.EXTRA_STREAM, Uri.class);
        try (InputStream body = phone.shell.getContentResolver().openInputStream(link);
            Cursor facts = phone.shell.getContentResolver().query(link, null, null, null)) {
            byte[] content = body.readAllBytes();
            assertTrue(new String(content, UTF_8).startsWith("SQLite format 3"));
            assertTrue(facts.moveToFirst());
            assertEquals(content.length, facts.getLong(1));
        }
        assertThrows(FileNotFoundException.class,
            () -> Exports.find(phone.shell, "../../no_backup/palmtune.db"));
        assertEquals("the export failed with status 404", export("results/9", "result-9.json"));
    }
}
