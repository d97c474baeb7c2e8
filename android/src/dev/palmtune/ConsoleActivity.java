package dev.palmtune;

import android.app.Activity;
import android.content.Intent;
import android.os.Bundle;
import android.view.Gravity;
import android.view.KeyEvent;
import android.widget.FrameLayout;
import android.widget.TextView;

/** Shows the console. It reads nothing from its intent, which any app can send. */
public final class ConsoleActivity extends Activity implements Shell.Screen {
    private final Documents documents = new Documents(this);
    private Shell shell;
    private FrameLayout frame;
    private TextView notice;
    private Page page;
    private boolean asksForNotifications;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        shell = (Shell) getApplication();
        asksForNotifications = shell.status.address() == null;
        notice = new TextView(this);
        notice.setGravity(Gravity.CENTER);
        frame = new FrameLayout(this);
        frame.setFitsSystemWindows(true); // Android 15 draws under the bars and the keyboard.
        frame.addView(notice);
        setContentView(frame);
    }

    @Override
    protected void onResume() {
        super.onResume();
        if (shell.screen != null && shell.screen != this)
            shell.screen.finish(); // Another task's, which would hear no more news.
        shell.screen = this;
        show(shell.status);
    }

    /** Only the app that has the focus gets the big cores, and can pass them on. */
    @Override
    public void onWindowFocusChanged(boolean hasFocus) {
        shell.hasFocus = hasFocus;
        if (hasFocus && !isFinishing())
            startForegroundService(new Intent(this, ProgramService.class));
    }

    /** The page goes with the program, or it would give the key to whoever takes the port. */
    @Override
    public void show(Shell.Status status) {
        frame.setKeepScreenOn(status.work() == Shell.Work.MEASURING);
        if (page != null && page.address != status.address())
            closePage();
        if (page == null && status.address() != null)
            openPage(status.address());
        notice.setText(page != null        ? ""
                : status.failure() != null ? getString(R.string.failed, status.failure())
                                           : getString(R.string.starting));
    }

    private void openPage(Shell.Address address) {
        page = new Page(this, documents, address);
        frame.addView(page.view);
        if (asksForNotifications) // Not before, since the question takes the focus.
            Newer.askForNotifications(this);
        asksForNotifications = false;
    }

    private void closePage() {
        frame.removeView(page.view);
        page.view.destroy();
        page = null;
    }

    @Override
    public boolean onKeyDown(int key, KeyEvent event) {
        if (key != KeyEvent.KEYCODE_BACK || page == null)
            return super.onKeyDown(key, event);
        if (event.getRepeatCount() == 0)
            page.goBack();
        return true;
    }

    @Override
    protected void onActivityResult(int request, int outcome, Intent result) {
        documents.onResult(request, outcome == RESULT_OK ? result : null);
    }

    @Override
    protected void onDestroy() {
        if (shell.screen == this)
            shell.screen = null;
        if (page != null)
            closePage();
        super.onDestroy();
    }
}
