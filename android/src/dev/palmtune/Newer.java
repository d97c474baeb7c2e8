package dev.palmtune;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.os.Build;
import android.os.PowerManager;

/** Every use of what Android 9 lacks, each behind its check. */
final class Newer {
    private Newer() {}

    static Integer thermalStatus(PowerManager power) {
        return Build.VERSION.SDK_INT >= 29 ? power.getCurrentThermalStatus() : null;
    }

    static String chip() {
        return Build.VERSION.SDK_INT >= 31 && !Build.UNKNOWN.equals(Build.SOC_MODEL)
            ? Build.SOC_MANUFACTURER + " " + Build.SOC_MODEL
            : null;
    }

    /** Not when they are allowed, since asking takes the focus even where it shows nothing. */
    static void askForNotifications(Activity activity) {
        String permission = Manifest.permission.POST_NOTIFICATIONS;
        if (Build.VERSION.SDK_INT >= 33
            && activity.checkSelfPermission(permission) != PackageManager.PERMISSION_GRANTED)
            activity.requestPermissions(new String[] {permission}, 0);
    }
}
