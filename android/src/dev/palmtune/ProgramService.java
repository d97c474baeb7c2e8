package dev.palmtune;

import android.app.Notification;
import android.app.NotificationChannel;
import android.app.NotificationManager;
import android.app.PendingIntent;
import android.app.Service;
import android.content.Intent;
import android.os.Handler;
import android.os.IBinder;
import android.os.Looper;
import android.os.PowerManager;
import android.os.SystemClock;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.Arrays;

/** Keeps the program running, in front or not, until the user stops it. */
public final class ProgramService extends Service implements Program.Listener {
    private static final String STOP = "dev.palmtune.STOP";
    private static final String CHANNEL = "running";
    private static final int NOTIFICATION = 1;
    private static final int MOST_EARLY_EXITS = 5;
    private static final long EARLY_MILLISECONDS = 30_000;
    private static final long RESTART_MILLISECONDS = 250;

    private final Handler main = new Handler(Looper.getMainLooper());
    private final Runnable launch = this::launch;
    private Shell shell;
    private PowerManager.WakeLock wakeLock;
    private Program program;
    private long launchTime;
    private boolean wasLaunchedInFocus;
    private int earlyExits;
    private boolean isDestroyed;

    @Override
    public void onCreate() {
        shell = (Shell) getApplication();
        Exports.clear(this);
        wakeLock = getSystemService(PowerManager.class)
                       .newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "palmtune:work");
        wakeLock.setReferenceCounted(false);
        getSystemService(NotificationManager.class)
            .createNotificationChannel(new NotificationChannel(
                CHANNEL, getString(R.string.channel), NotificationManager.IMPORTANCE_LOW));
    }

    /** The activity starts it each time that it gains the focus. */
    @Override
    public int onStartCommand(Intent intent, int flags, int startId) {
        if (STOP.equals(intent.getAction())) {
            if (shell.screen != null)
                shell.screen.finish();
            stopSelf();
            return START_NOT_STICKY;
        }
        startForeground(NOTIFICATION, describe(shell.status.work()));
        if (program == null)
            launch();
        else if (!wasLaunchedInFocus && shell.hasFocus && shell.status.work() == Shell.Work.IDLE)
            program.stop(); // It may lack the big cores, which the next one gets.
        return START_NOT_STICKY;
    }

    private void launch() {
        main.removeCallbacks(launch);
        launchTime = SystemClock.elapsedRealtime();
        wasLaunchedInFocus = shell.hasFocus;
        shell.publish(Shell.Status.STARTING);
        try {
            program = new Program(this, this);
        } catch (IOException failure) {
            onExit(failure.getMessage());
        }
    }

    @Override
    public void onReady(Shell.Address address) {
        publish(new Shell.Status(address, Shell.Work.IDLE, null));
    }

    @Override
    public void onWork(Shell.Work work) {
        publish(new Shell.Status(shell.status.address(), work, null));
    }

    @Override
    public void onExit(String reason) {
        program = null;
        if (isDestroyed)
            return;
        boolean isEarly = SystemClock.elapsedRealtime() - launchTime < EARLY_MILLISECONDS;
        earlyExits = isEarly ? earlyExits + 1 : 0;
        if (earlyExits < MOST_EARLY_EXITS) {
            publish(Shell.Status.STARTING);
            main.postDelayed(launch, RESTART_MILLISECONDS * earlyExits);
        } else {
            publish(new Shell.Status(null, Shell.Work.IDLE, reason));
            stopSelf();
        }
    }

    private void publish(Shell.Status status) {
        if (isDestroyed)
            return;
        if (status.work() == Shell.Work.IDLE)
            wakeLock.release();
        else
            wakeLock.acquire();
        getSystemService(NotificationManager.class).notify(NOTIFICATION, describe(status.work()));
        shell.publish(status);
    }

    private Notification describe(Shell.Work work) {
        int text = switch (work) {
            case IDLE -> R.string.idle;
            case BUSY -> R.string.busy;
            case MEASURING -> R.string.measuring;
        };
        Intent open = new Intent(this, ConsoleActivity.class);
        Intent stop = new Intent(this, ProgramService.class).setAction(STOP);
        PendingIntent onStop =
            PendingIntent.getService(this, 0, stop, PendingIntent.FLAG_IMMUTABLE);
        return new Notification.Builder(this, CHANNEL)
            .setSmallIcon(R.drawable.bars)
            .setContentTitle(getString(text))
            .setContentIntent(
                PendingIntent.getActivity(this, 0, open, PendingIntent.FLAG_IMMUTABLE))
            .addAction(
                new Notification.Action.Builder(null, getString(R.string.stop), onStop).build())
            .setOngoing(true)
            .build();
    }

    @Override
    public void onTrimMemory(int level) {
        if (program != null)
            program.warnOfMemory(level);
    }

    @Override
    public void onDestroy() {
        isDestroyed = true;
        main.removeCallbacks(launch);
        wakeLock.release();
        if (program != null)
            program.stop();
        new Downloads(this).forgetAll();
        shell.publish(new Shell.Status(null, Shell.Work.IDLE, shell.status.failure()));
    }

    /**
     * For the adb harness: only a holder of the permission DUMP gets here. A bug report does too,
     * but gives no "link".
     */
    @Override
    protected void dump(FileDescriptor file, PrintWriter out, String[] arguments) {
        out.println("palmtune-focus " + shell.hasFocus);
        Shell.Address address = shell.status.address();
        if (address != null && arguments != null && Arrays.asList(arguments).contains("link"))
            out.println("palmtune-link " + address.link());
    }

    @Override
    public IBinder onBind(Intent intent) {
        return null;
    }
}
